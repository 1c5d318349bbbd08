"""Plans a run's dates, and runs the feature SQL for each of its cuts."""
