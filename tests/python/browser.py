"""Headless Chromium, with WebGPU on SwiftShader, and a server on loopback that is all it can reach."""

import http.server
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from functools import partial

FLAGS = [
    *["--headless=new", "--no-sandbox", "--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"],
    *[
        "--enable-features=Vulkan",
        "--use-vulkan=swiftshader",
        "--use-angle=swiftshader",
        "--disable-gpu-watchdog",
    ],
    *["--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server"],
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def visit(folder, page, timeout=600):
    """Serve a folder and open a page. Return the JSON that it posts, and the paths that it has fetched."""
    answers, fetched = queue.Queue(), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.translate_path(self.path))
            super().do_GET()

        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            "chromium",
            *FLAGS,
            f"--user-data-dir={profile}",
            f"http://127.0.0.1:{server.server_port}/{page}",
        ]
        with subprocess.Popen(command, start_new_session=True) as browser:
            try:
                return answers.get(timeout=timeout), fetched
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
                server.shutdown()
