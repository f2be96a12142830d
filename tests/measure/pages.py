"""Reads a page as a browser would."""

from html.parser import HTMLParser

MARKUP = '</pre></title><script>alert(1)</script><img src=x onerror="alert(2)">'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)
        names = {name for tag, attributes in self.elements for name in (tag, *attributes)}
        assert not names & {"script", "img", "link", "src", "href", "onerror"} and "url(" not in html

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]
