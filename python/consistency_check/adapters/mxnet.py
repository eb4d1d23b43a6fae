"""The operators that MXNet 1.9 has."""

import importlib
from typing import Any

Json = dict[str, Any]
Arrays = dict[str, Any]

mx = importlib.import_module("mxnet")
nd = mx.nd

BINARY = {"pow": "power", "remainder": "mod"}
DTYPES = {"f64": "float64", "f32": "float32", "f16": "float16"}


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotImplementedError(f"MXNet {otherwise}")


def convolution(op: str, attrs: Json, x: Arrays) -> Any:
    data, weight = x["data"], x["weight"]
    settings = {
        "kernel": weight.shape[2:],
        "stride": attrs["stride"],
        "pad": attrs["padding"],
        "dilate": attrs["dilation"],
        "num_filter": weight.shape[0],
        "num_group": attrs.get("groups", data.shape[1] // weight.shape[1]),
        "no_bias": "bias" not in x,
    }
    if op == "conv2d":
        return nd.Convolution(*x.values(), **settings)
    if op == "conv_transpose2d":
        settings["num_filter"] = weight.shape[1] * attrs["groups"]
        return nd.Deconvolution(*x.values(), adj=attrs["output_padding"], **settings)
    need(attrs["border"] == "clamp" and "mask" not in x, 'has only "border": "clamp", with no mask')
    groups = x["offset"].shape[1] // (2 * weight.shape[2] * weight.shape[3])
    return nd.contrib.DeformableConvolution(*x.values(), num_deformable_group=groups, **settings)


def sampler(op: str, attrs: Json, x: Arrays) -> Any:
    if op == "roi_align":
        return nd.contrib.ROIAlign(
            x["data"],
            x["rois"],
            attrs["output_size"],
            attrs["spatial_scale"],
            attrs["sampling_ratio"],
            aligned=attrs["aligned"],
        )
    if op == "interpolate":
        need(attrs["mode"] == "bilinear", "resizes only bilinearly")
        height, width = attrs["size"]
        return nd.contrib.BilinearResize2D(
            x["data"], height=height, width=width, align_corners=attrs["align_corners"]
        )
    need(attrs.get("align_corners", True), "always aligns the corners")
    if op == "grid_sample":
        need(
            (attrs["mode"], attrs["padding_mode"]) == ("bilinear", "zeros"),
            "samples bilinearly, with zeros",
        )
        return nd.BilinearSampler(x["data"], x["grid"].transpose((0, 3, 1, 2)))
    need(min(attrs["output_size"]) > 1, "needs a grid of at least 2 by 2")
    theta, grid = (
        x["theta"].reshape(-1, 6),
        {"target_shape": attrs["output_size"], "transform_type": "affine"},
    )
    if op == "affine_grid":
        return nd.GridGenerator(theta, **grid).transpose((0, 2, 3, 1))
    return nd.SpatialTransformer(x["data"], theta, sampler_type="bilinear", **grid)


def normalisation(op: str, attrs: Json, x: Arrays) -> Arrays:
    data = x["data"]
    channels = data.shape[-1 if op == "layer_norm" else 1]
    ones = nd.ones(channels, data.context, data.dtype)
    weight, bias = x.get("weight", ones), x.get("bias", ones * 0)
    if op == "layer_norm":
        return {"output": nd.LayerNorm(data, weight, bias, eps=attrs["eps"])}
    if op == "group_norm":
        need("weight" not in x and "bias" not in x, "has a weight for each group, not each channel")
        groups = attrs["num_groups"]
        images = data.reshape(len(data), channels, -1)
        return {
            "output": nd.GroupNorm(images, ones[:groups], 0 * ones[:groups], groups, attrs["eps"])
        }
    # Its running variance is the biased one, and is updated in the backward pass.
    infers = not attrs["training"] and "running_mean" in x
    running = x.get("running_mean", ones * 0).copy(), x.get("running_var", ones).copy()
    with mx.autograd.predict_mode() if infers else mx.autograd.train_mode():
        return {
            "output": nd.BatchNorm(data, weight, bias, *running, eps=attrs["eps"], fix_gamma=False)
        }


def rmsprop(attrs: Json, x: Arrays) -> Arrays:
    need(attrs["eps_placement"] == "inside", "has eps inside the root")
    need(
        not attrs["multi_precision"] or x["weight"].dtype(0).itemsize > 2,
        "has no master weights in rmsprop_update",
    )
    names = ["n", "mean", "delta"] if attrs["centered"] else ["n"]
    states = {name: x.get(name, nd.zeros_like(x["weight"])) for name in names}
    settings = {
        "lr": attrs["lr"],
        "gamma1": attrs["alpha"],
        "epsilon": attrs["eps"],
        "wd": attrs["weight_decay"],
        "rescale_grad": attrs["rescale_grad"],
        "clip_gradient": attrs["clip_gradient"] or -1,
        "clip_weights": attrs["clip_weights"] or -1,
    } | ({"gamma2": attrs["momentum"]} if attrs["centered"] else {})
    update = nd.rmspropalex_update if attrs["centered"] else nd.rmsprop_update
    weight = update(x.get("master_weight", x["weight"]), x["grad"], *states.values(), **settings)
    return {"weight": weight, **states} | (
        {"master_weight": weight} if attrs["multi_precision"] else {}
    )


def sgd(attrs: Json, x: Arrays) -> Arrays:
    """MXNet's momentum is PyTorch's buffer times minus the learning rate."""
    lr, sign = attrs["lr"], -1 if attrs["maximize"] else 1
    if attrs["momentum"] == 0:
        return {"weight": nd.sgd_update(x["weight"], x["grad"], lr, attrs["weight_decay"], sign)}
    need(attrs["dampening"] == 0 and not attrs["nesterov"], "has only plain momentum")
    moved = -lr * x.get("momentum_buffer", nd.zeros_like(x["weight"]))
    weight = nd.sgd_mom_update(
        x["weight"], x["grad"], moved, lr, attrs["momentum"], attrs["weight_decay"], sign
    )
    return {"weight": weight, "momentum_buffer": moved / -lr}


def adam(attrs: Json, x: Arrays) -> Arrays:
    """MXNet leaves the bias corrections to its caller."""
    need(not attrs["amsgrad"] and not attrs["decoupled_weight_decay"], "has only plain Adam")
    first, second = (1 - beta ** (attrs["step"] + 1) for beta in attrs["betas"])
    states = {name: x.get(name, nd.zeros_like(x["weight"])) for name in ("exp_avg", "exp_avg_sq")}
    weight = nd.adam_update(
        x["weight"],
        x["grad"],
        *states.values(),
        attrs["lr"] * second**0.5 / first,
        *attrs["betas"],
        attrs["eps"] * second**0.5,
        attrs["weight_decay"],
        -1 if attrs["maximize"] else 1,
    )
    return {"weight": weight, **states}


def cross_entropy(attrs: Json, x: Arrays) -> Any:
    """As Gluon's SoftmaxCrossEntropyLoss composes it."""
    need(
        attrs["label_smoothing"] == 0 and x["data"].ndim > 1, "has no smoothing, and needs a batch"
    )
    target = x["target"].astype(x["data"].dtype)
    counts = target != attrs["ignore_index"]
    losses = -nd.pick(nd.log_softmax(x["data"], axis=1), target, axis=1) * counts
    if attrs["reduction"] == "none":
        return losses
    return losses.sum() / counts.sum() if attrs["reduction"] == "mean" else losses.sum()


def matmul(attrs: Json, a: Any, b: Any) -> Any:
    need(
        a.ndim == b.ndim >= 2 and a.shape[:-2] == b.shape[:-2],
        "multiplies matrices without broadcasting",
    )
    return (nd.dot if a.ndim == 2 else nd.batch_dot)(
        a, b, attrs["transpose_a"], attrs["transpose_b"]
    )


def pooling(op: str, attrs: Json, data: Any) -> Any:
    need(attrs.get("dilation", [1, 1]) == [1, 1], "pools without dilation")
    need(
        not attrs["ceil_mode"] or attrs["padding"] == [0, 0],
        "rounds up in another way with padding",
    )
    return nd.Pooling(
        data,
        kernel=attrs["kernel_size"],
        stride=attrs["stride"] or attrs["kernel_size"],
        pad=attrs["padding"],
        pool_type=op[:3],
        pooling_convention="full" if attrs["ceil_mode"] else "valid",
        count_include_pad=attrs.get("count_include_pad"),
    )


def of_data(op: str, attrs: Json, data: Any) -> Any:
    match op:
        case "gelu":
            need(attrs["approximate"] == "none", "has only the exact gelu")
            return nd.LeakyReLU(data, act_type="gelu")
        case "clamp":
            need(
                None not in (attrs["min"], attrs["max"]) and attrs["min"] <= attrs["max"],
                "clips between two limits",
            )
            return nd.clip(data, attrs["min"], attrs["max"])
        case "cast":
            need(
                attrs["dtype"] in DTYPES and not attrs["saturate"], "casts only to f64, f32 and f16"
            )
            return data.astype(DTYPES[attrs["dtype"]]).astype(data.dtype)
        case "softmax" | "log_softmax" | "cumsum":
            return getattr(nd, op)(data, axis=attrs["dim"] % data.ndim)
        case "sum" | "mean" | "amax":
            return getattr(nd, op.removeprefix("a"))(data, axis=attrs["dim"] or None)
        case "var":
            need(attrs["correction"] == 0, 'has only "correction": 0')
            return nd.moments(data, axes=attrs["dim"] or None)[1]
        case "max_pool2d" | "avg_pool2d":
            return pooling(op, attrs, data)
        case "reshape":
            return data.reshape(attrs["shape"] or [1])
        case "flatten":
            first, last = attrs["start_dim"] % data.ndim, attrs["end_dim"] % data.ndim
            return data.reshape(*data.shape[:first], -1, *data.shape[last + 1 :])
        case "transpose":
            return data.swapaxes(attrs["dim0"], attrs["dim1"])
        case "slice":
            axis = attrs["dim"] % data.ndim
            cut = slice(attrs["start"], attrs["stop"], attrs["step"]).indices(data.shape[axis])
            return nd.slice(data, *([None] * axis + [end] for end in cut))
    return getattr(nd, op)(data)


def run(op: str, attrs: Json, x: Arrays) -> Arrays:
    match op:
        case "rmsprop":
            return rmsprop(attrs, x)
        case "sgd":
            return sgd(attrs, x)
        case "adam":
            return adam(attrs, x)
        case "cross_entropy":
            output = cross_entropy(attrs, x)
        case "layer_norm" | "batch_norm" | "group_norm":
            return normalisation(op, attrs, x)
        case "conv2d" | "conv_transpose2d" | "deform_conv2d":
            output = convolution(op, attrs, x)
        case "roi_align" | "interpolate" | "grid_sample" | "affine_grid" | "spatial_transformer":
            output = sampler(op, attrs, x)
        case "linear":
            data, rows = x["data"].reshape(-1, x["data"].shape[-1]), x["weight"].shape[0]
            output = nd.FullyConnected(
                data, *list(x.values())[1:], num_hidden=rows, no_bias="bias" not in x
            )
            output = output.reshape(*x["data"].shape[:-1], rows)
        case "matmul":
            output = matmul(attrs, x["a"], x["b"])
        case "embedding":
            output = nd.Embedding(
                x["indices"], x["weight"], *x["weight"].shape, dtype=x["weight"].dtype
            )
        case "concat":
            output = nd.concat(x["a"], x["b"], dim=attrs["dim"])
        case "add" | "sub" | "mul" | "div" | "pow" | "maximum" | "remainder":
            need(
                all(isinstance(operand, nd.NDArray) for operand in x.values()),
                "broadcasts only arrays",
            )
            output = getattr(nd, f"broadcast_{BINARY.get(op, op)}")(x["a"], x["b"])
        case _:
            output = of_data(op, attrs, x["data"])
    return {"output": output}
