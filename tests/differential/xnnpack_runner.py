"""The program that asks LiteRT which operators XNNPACK has left to the reference kernels."""

from _runner import serve


def undelegated(litert, job):
    interpreter = litert.Interpreter(model_content=job["file"])
    interpreter.allocate_tensors()
    # The delegate's own operators come last, and so take the place of those that they contain.
    makers = {index: op for op in interpreter._get_ops_details() for index in op["outputs"]}
    pending, reached = [each["index"] for each in interpreter.get_output_details()], {}
    while pending:
        op = makers.get(pending.pop())
        if op and op["index"] not in reached:
            reached[op["index"]] = op["op_name"]
            pending += list(op["inputs"])
    return {"names": [name for name in reached.values() if name != "DELEGATE"]}


serve({"undelegated": ("ai_edge_litert.interpreter", undelegated)})
