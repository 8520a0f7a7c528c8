"""The JSON API under /v1. `routes.py` lists its endpoints; `app.py` answers them."""
