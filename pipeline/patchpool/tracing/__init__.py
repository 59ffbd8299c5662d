"""Writing a model as one ONNX graph, by running its own NumPy code on arrays that take notes."""
