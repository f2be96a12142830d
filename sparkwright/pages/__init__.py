"""Reports as single HTML pages with plots. A page runs no script and loads nothing."""

from sparkwright.pages.verify import verify_page

__all__ = ["verify_page"]
