"""The models, and the Recommender that answers with them."""
