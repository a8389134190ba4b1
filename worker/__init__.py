"""The Celery worker: claim a task, run it, report progress, save the result."""
