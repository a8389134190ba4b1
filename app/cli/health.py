"""`stane health`"""


def health() -> None:
    """Check that the database and the broker answer."""
    from store.database import Database
    from store.settings import Settings
    from worker.broker import Broker

    settings = Settings()
    Database(settings).ping()
    Broker(settings).ping()
    print("The database and the broker answer.")
