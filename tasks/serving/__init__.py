"""From a request to its list, for every interface.

following  keeps up with the serving version, and with `listing`: the items on offer
answering  adds what was `posted` and the A/B test, and asks the models
export     lists for many requests at once; frames: the same for Python programs
"""
