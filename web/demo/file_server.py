"""Serves some files and folders to this machine's browser."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


@contextmanager
def serving(places: dict[str, Path], isolated: bool = True, port: int = 0) -> Iterator[str]:
    """Gives the address. Each file or folder is under its name, and the one named "" is the root.

    Only a page that is cross-origin isolated may have threads.
    """

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            name, _, rest = urlsplit(path).path[1:].partition("/")
            if name in places and places[name].is_file():
                return str(places[name])
            self.directory = str(places.get(name, places[""]))
            return super().translate_path(f"/{rest}" if name in places else path)

        def end_headers(self) -> None:
            if isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
