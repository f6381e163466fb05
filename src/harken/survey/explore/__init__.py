"""What can be done with a survey's stored embeddings: search, cluster and score again."""
