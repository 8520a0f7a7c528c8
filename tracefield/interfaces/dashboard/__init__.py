"""What the dashboard shows, as data. `static/` draws it, and `http/views.py` joins the two."""
