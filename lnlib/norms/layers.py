"""The norms as layers, which have their own gamma and beta, and a backward pass."""

from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lnlib.i18n import _
from lnlib.layer import Array, Layer, Shape
from lnlib.norms.functions import standardize_gradient, unchecked_standardize
from lnlib.norms.inputs import as_floats, as_integer, as_number
from lnlib.norms.overflow import Standardized, without_overflow
from lnlib.norms.settings import quietly
from lnlib.norms.sums import number, total
from lnlib.norms.views import BatchView, GroupView, View, split, trailing_view, unmasked_batch_view


class Norm(Layer):
    """The two passes that the five norms share. They differ in the view of x that they use."""

    centre = True

    def __init__(
        self, shape: int | Shape, *, eps: float = 1e-5, dtype: DTypeLike = np.float64
    ) -> None:
        sizes = shape if isinstance(shape, tuple | list) and shape else [shape]
        self.shape = tuple(as_integer(size, "features", least=1) for size in sizes)
        self.eps, self.dtype = as_number(eps, "eps"), np.dtype(dtype)
        if self.dtype.kind != "f":
            message = _("dtype must be a float type such as float32, not {dtype}")
            raise ValueError(message.format(dtype=self.dtype))
        super().__init__(gamma=np.ones(self.shape, dtype))
        if self.centre:
            self.params["beta"] = np.zeros(self.shape, dtype)
        self.grads = {name: np.zeros_like(value) for name, value in self.params.items()}

    @quietly
    def forward(self, x: Array, view: View) -> Array:
        self._saved = None
        self._check_sizes(view)
        x_hat, std, _mean, _variance = self.standardize(view.take(x), view)
        gamma = view.line_up(self.params["gamma"], "gamma", x_hat.dtype).copy()
        y = gamma * x_hat
        if self.centre:
            y += view.line_up(self.params["beta"], "beta", x_hat.dtype)
        # A norm keeps these in evaluation mode too, so that a network trains around a frozen one.
        self._saved = view, x.dtype, gamma, x_hat, std
        return np.ascontiguousarray(view.put_back(y), x.dtype)

    def standardize(self, x: Array, view: View) -> Standardized:
        return unchecked_standardize(x, view.axes, as_number(self.eps, "eps"), self.centre)

    def gradients(self, dy: Array) -> list[Array]:
        """[dx, dgamma, dbeta], where y = gamma * x_hat + beta."""
        view, _dtype, gamma, x_hat, std = self.saved
        dx = standardize_gradient(gamma * dy, x_hat, std, view.axes, self.centre)
        return [dx, total(dy * x_hat, view.shared), total(dy, view.shared)]

    @quietly
    def backward(self, dy: ArrayLike) -> Array:
        """From the loss's gradient for the latest y, return its gradient for x and set `grads`."""
        if self._saved is None:
            raise ValueError(_("backward needs a forward pass first: call y = layer(x)"))
        view, dtype, gamma, _x_hat, _std = self._saved
        dy = as_floats(dy, "dy")
        if dy.shape != view.shape:
            message = _("dy has shape {found} but needs the latest output's, {shape}")
            raise ValueError(message.format(found=dy.shape, shape=view.shape))
        dy = np.ascontiguousarray(view.take(dy), np.promote_types(dy.dtype, gamma.dtype))
        dx, dgamma, dbeta = without_overflow(self.gradients, dy)
        for name, value in self.params.items():
            grad = dgamma if name == "gamma" else dbeta
            if grad.shape != getattr(value, "shape", None):
                # A scalar serves every feature, so it collects the gradients of them all.
                grad = grad.reshape(self.shape) if np.ndim(value) else grad.sum()
            self.grads[name] = np.asarray(grad, self.dtype)
        return np.ascontiguousarray(view.put_back(dx), dtype)

    def _check_sizes(self, view: View) -> None:
        if view.features != self.shape:
            message = _(
                "this layer has features of shape {shape}, but x of shape {view.shape} has "
                "{view.features}; check the layer's size and feature axis"
            )
            raise ValueError(message.format(shape=self.shape, view=view))
        if len(self.params) != 1 + self.centre:
            message = _("params holds {names}, but RMSNorm has gamma only, and the others beta too")
            raise ValueError(message.format(names=list(self.params)))


class LayerNorm(Norm):
    """`layer_norm` over the trailing axes, whose sizes are `shape`."""

    def __call__(self, x: ArrayLike) -> Array:
        x = as_floats(x, "x")
        return self.forward(x, trailing_view(x.shape, len(self.shape)))


class RMSNorm(LayerNorm):
    """`rms_norm` over the trailing axes. It has a gamma and no beta."""

    centre = False


class GroupNorm(Norm):
    """`group_norm`: each example, over its positions and `features / groups` features at a time."""

    def __init__(
        self,
        groups: int,
        features: int,
        *,
        feature_axis: int = -1,
        eps: float = 1e-5,
        dtype: DTypeLike = np.float64,
    ) -> None:
        super().__init__(as_integer(features, "features"), eps=eps, dtype=dtype)
        self.feature_axis = as_integer(feature_axis, "feature_axis")
        self.groups, _size = split(features, as_integer(groups, "groups", least=1))

    def __call__(self, x: ArrayLike) -> Array:
        x = as_floats(x, "x")
        return self.forward(x, GroupView(x.shape, self.feature_axis, self.groups))


class InstanceNorm(Norm):
    """`instance_norm`: each feature of each example, over its positions."""

    def __init__(
        self,
        features: int,
        *,
        feature_axis: int = -1,
        eps: float = 1e-5,
        dtype: DTypeLike = np.float64,
    ) -> None:
        super().__init__(as_integer(features, "features"), eps=eps, dtype=dtype)
        self.feature_axis = as_integer(feature_axis, "feature_axis")

    def __call__(self, x: ArrayLike) -> Array:
        x = as_floats(x, "x")
        return self.forward(x, GroupView(x.shape, self.feature_axis, None))


class BatchNorm(Norm):
    """`batch_norm` while `training` is true. Otherwise it uses its running statistics."""

    def __init__(
        self,
        features: int,
        *,
        momentum: float = 0.1,
        feature_axis: int = -1,
        eps: float = 1e-5,
        dtype: DTypeLike = np.float64,
    ) -> None:
        super().__init__(as_integer(features, "features"), eps=eps, dtype=dtype)
        self.feature_axis = as_integer(feature_axis, "feature_axis")
        self.momentum = as_number(momentum, "momentum", most=1)
        self.running_mean: Array = np.zeros(features, dtype)
        self.running_var: Array = np.ones(features, dtype)

    def __call__(self, x: ArrayLike, mask: ArrayLike | None = None) -> Array:
        x = as_floats(x, "x")
        if mask is None:
            view = unmasked_batch_view(x.shape, self.feature_axis)
        else:
            view = BatchView(x.shape, self.feature_axis, mask)
        if self.training:
            view.require_variance()
        return self.forward(x, view)

    def standardize(self, x: Array, view: View) -> Standardized:
        self._used_batch = self.training
        if self.training:
            batch = super().standardize(x, view)
            self._update_running_statistics(batch, x.size // self.shape[0], view)
            return batch
        wide = np.promote_types(x.dtype, np.float64)
        mean = view.line_up(self.running_mean, "running_mean", wide)
        variance = view.line_up(self.running_var, "running_var", wide)
        std = np.sqrt(variance + as_number(self.eps, "eps"))
        x_hat = (x / 2 - mean / 2) / (std / 2)  # Halved, because x - mean could overflow.
        return Standardized(x_hat, std, mean, variance)

    def gradients(self, dy: Array) -> list[Array]:
        """All the rows share a feature's gamma, so dx needs the same sums as dgamma and dbeta."""
        view, _dtype, gamma, x_hat, std = self.saved
        dgamma, dbeta = total(dy * x_hat, view.shared), total(dy, view.shared)
        if not self._used_batch:  # x has no say in the running statistics.
            return [gamma * dy / std, dgamma, dbeta]
        n = number(view.count, dy.dtype)
        dx = x_hat * view.arrange(-dgamma / n)  # x reaches y through the variance,
        dx -= view.arrange(dbeta / n)  # through the mean,
        dx += dy  # and directly.
        dx *= gamma
        dx /= std
        return [dx, dgamma, dbeta]

    def _update_running_statistics(self, batch: Standardized, n: int, view: View) -> None:
        """Move towards the batch's statistics as PyTorch does, with n - 1 in the variance."""
        momentum = as_number(self.momentum, "momentum", most=1)
        old_mean = view.per_feature(self.running_mean, "running_mean", self.dtype)
        old_var = view.per_feature(self.running_var, "running_var", self.dtype)
        row = (0,) * len(view.axes)  # Any row will do: a tiled view repeats the statistics.
        keep, dtype = number(1 - momentum, self.dtype), batch.mean.dtype
        new_mean, new_var = keep * old_mean, keep * old_var
        new_mean += number(momentum, dtype) * batch.mean[row]
        new_var += number(momentum * n / (n - 1), dtype) * batch.variance[row]
        if not isfinite(new_mean.dot(new_var)):  # One product finds every inf and NaN in both.
            # One NaN would stay for ever, so a feature that meets one keeps its old statistics.
            sound = np.isfinite(new_mean) & np.isfinite(new_var)
            new_mean, new_var = np.where(sound, (new_mean, new_var), (old_mean, old_var))
        self.running_mean, self.running_var = new_mean, new_var
