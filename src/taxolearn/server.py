"""Serve a model file over HTTP. This needs the extra `server`; see docs/serving.md."""

from taxolearn._web.starting import create_app, serve

__all__ = ["create_app", "serve"]
