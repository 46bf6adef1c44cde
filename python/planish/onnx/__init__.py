"""Runs an ONNX model's 1-D convolutions, and what surrounds them, in planish."""

from planish.onnx._session import InferenceSession

__all__ = ["InferenceSession"]
