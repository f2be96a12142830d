"""Reports as single HTML pages with plots. A page runs no script and loads nothing."""

from sparkwright.pages.bench import bench_page
from sparkwright.pages.ladder import ladder_page
from sparkwright.pages.verify import verify_page

__all__ = ["bench_page", "ladder_page", "verify_page"]
