"""An ONNX graph with the layers of YOLOv8n and random weights, for timing only."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CLASSES = 2
BOX_BINS = 16


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.channels = {"image": 3}
        self._random = np.random.default_rng(0)

    def constant(self, values: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, kind: str, inputs: list[str], channels: int, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        self.channels[name] = channels
        return name

    def conv(self, x: str, channels: int, size: int = 1, stride: int = 1, activate: bool = True) -> str:
        """With its normalisation folded in, as in an exported network. The scale keeps values clear of denormals."""
        shape = channels, self.channels[x], size, size
        kernel = self._random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype(np.float32)
        inputs = [x, self.constant(kernel), self.constant(np.full(channels, 0.1, np.float32))]
        x = self.node("Conv", inputs, channels, strides=[stride] * 2, pads=[size // 2] * 4)
        return self.node("Mul", [x, self.node("Sigmoid", [x], channels)], channels) if activate else x

    def join(self, *parts: str) -> str:
        return self.node("Concat", list(parts), sum(self.channels[part] for part in parts), axis=1)

    def split_block(self, x: str, channels: int, depth: int, shortcut: bool) -> str:
        half, x = channels // 2, self.conv(x, channels)
        parts = [f"{x}a", f"{x}b"]
        self.nodes.append(helper.make_node("Split", [x], parts, axis=1))
        self.channels |= dict.fromkeys(parts, half)
        for _ in range(depth):
            y = self.conv(self.conv(parts[-1], half, 3), half, 3)
            parts.append(self.node("Add", [parts[-1], y], half) if shortcut else y)
        return self.conv(self.join(*parts), channels)

    def pooling_block(self, x: str) -> str:
        parts = [self.conv(x, self.channels[x] // 2)]
        for _ in range(3):
            parts.append(self.node("MaxPool", parts[-1:], self.channels[x] // 2, kernel_shape=[5, 5], pads=[2] * 4))
        return self.conv(self.join(*parts), self.channels[x])

    def double(self, x: str) -> str:
        return self.node("Resize", [x, "", self.constant(np.array([1, 1, 2, 2], np.float32))], self.channels[x])

    def head(self, x: str, outputs: int) -> str:
        return self.conv(self.conv(self.conv(x, 64, 3), 64, 3), outputs, activate=False)


def yolo_shaped(size: int) -> tuple[bytes, int]:
    """The model and its count of weights. Box decoding and overlap suppression are left out, in its favour."""
    net = _Graph()
    x, levels = net.conv("image", 16, 3, 2), []
    for channels, depth in ((32, 1), (64, 2), (128, 2), (256, 1)):
        x = net.split_block(net.conv(x, channels, 3, 2), channels, depth, shortcut=True)
        levels.append(x)
    top = net.pooling_block(x)
    middle = net.split_block(net.join(net.double(top), levels[2]), 128, 1, shortcut=False)
    small = net.split_block(net.join(net.double(middle), levels[1]), 64, 1, shortcut=False)
    medium = net.split_block(net.join(net.conv(small, 64, 3, 2), middle), 128, 1, shortcut=False)
    large = net.split_block(net.join(net.conv(medium, 128, 3, 2), top), 256, 1, shortcut=False)
    heads = [net.head(level, outputs) for level in (small, medium, large) for outputs in (4 * BOX_BINS, CLASSES)]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, size, size))
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in heads]
    graph = helper.make_graph(net.nodes, "yolo_shaped", [image], outputs, net.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString(), sum(int(np.prod(weight.dims)) for weight in net.weights)
