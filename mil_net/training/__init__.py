"""Training a grader, and scoring one against labels."""
