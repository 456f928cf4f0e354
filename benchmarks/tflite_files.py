"""Small TFLite files with random weights. The converter needs TensorFlow, so they are built from LiteRT's schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SIDE = 8
OPERATORS = schema.BuiltinOperator


def record(kind, **fields):
    instance = kind()
    vars(instance).update(fields)
    return instance


def save_tflite(file, dtype="float32", quantisation=None, rescaling=None, custom=None):
    """A dense layer and a softmax. With the input's `quantisation`, a step and a zero point, all is in 8 bits."""
    tensors, buffers, operators, codes = [], [schema.BufferT()], [], []

    def tensor(shape, dtype, quantisation=None, values=None):
        if values is not None:
            buffers.append(record(schema.BufferT, data=np.frombuffer(np.asarray(values, dtype).tobytes(), np.uint8)))
        fields = {"shape": shape, "type": getattr(schema.TensorType, dtype.upper()), "name": f"t{len(tensors)}"}
        if quantisation:
            step, zero_point = quantisation
            fields["quantization"] = record(schema.QuantizationParametersT, scale=[step], zeroPoint=[zero_point])
        tensors.append(record(schema.TensorT, buffer=0 if values is None else len(buffers) - 1, **fields))
        return len(tensors) - 1

    def apply(code, inputs, output, **options):
        codes.append(record(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, customCode=custom))
        operators.append(
            record(schema.OperatorT, opcodeIndex=len(codes) - 1, inputs=inputs, outputs=[output], **options)
        )
        return output

    shape, weights = [1, SIDE, SIDE, 3], np.random.default_rng(0).integers(-100, 100, (2, SIDE * SIDE * 3))
    first = last = tensor(shape, dtype, quantisation)
    if rescaling:
        last = apply(OPERATORS.MUL, [last, tensor([1], dtype, values=[rescaling])], tensor(shape, dtype))
    if quantisation:
        middle = 128 if dtype == "uint8" else 0
        kernel = tensor(list(weights.shape), dtype, (0.002, middle), weights + middle)
        bias = tensor([2], "int32", (0.002 * quantisation[0], 0), [0, 0])
        logits, output = tensor([1, 2], dtype, (0.05, middle)), tensor([1, 2], dtype, (1 / 256, middle - 128))
    else:
        kernel, bias = tensor(list(weights.shape), dtype, values=weights * 0.002), tensor([2], dtype, values=[0, 0])
        logits, output = tensor([1, 2], dtype), tensor([1, 2], dtype)
    apply(OPERATORS.CUSTOM if custom else OPERATORS.FULLY_CONNECTED, [last, kernel, bias], logits)
    softmax = record(schema.SoftmaxOptionsT, beta=1.0)
    apply(
        OPERATORS.SOFTMAX,
        [logits],
        output,
        builtinOptionsType=schema.BuiltinOptions.SoftmaxOptions,
        builtinOptions=softmax,
    )
    graph = record(schema.SubGraphT, tensors=tensors, operators=operators, inputs=[first], outputs=[output])
    model, builder = (
        record(schema.ModelT, version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers),
        flatbuffers.Builder(),
    )
    builder.Finish(model.Pack(builder), b"TFL3")
    file.write_bytes(builder.Output())
