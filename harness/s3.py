"""An S3 server on loopback, which logs its requests and can take its time over each."""

import logging
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


@contextmanager
def s3_server():
    """It has the bucket "research". Yields its storage `options`, its `calls`, and a `delay` to set."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto, s3 = DomainDispatcherApplication(create_backend_app), SimpleNamespace(calls=[], delay=0)

    def application(environ, start_response):
        s3.calls.append(f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}")
        time.sleep(s3.delay)
        return moto(environ, start_response)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    s3.options = {"endpoint_url": f"http://127.0.0.1:{server.port}", "key": "testing", "secret": "testing"}
    try:
        boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=s3.options["endpoint_url"],
            aws_access_key_id="testing",
            aws_secret_access_key="testing",
        ).create_bucket(Bucket="research")
        yield s3
    finally:
        server.shutdown()
