"""The screens of the app. Each module has the routes of some, and their templates are in `templates/app/`."""
