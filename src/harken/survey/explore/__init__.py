"""Search, cluster and rescore a survey's stored embeddings."""
