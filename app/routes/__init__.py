"""The routes, one module for each subject. `app.api` mounts each module's `router`."""
