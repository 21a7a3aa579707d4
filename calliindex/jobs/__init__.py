"""Running queued work, on Celery or on a local process pool."""
