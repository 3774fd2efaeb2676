"""Any model, trained on mini-batches."""

import math
import time
from typing import Any

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import uncompiled
from likelier.core.simd.registers import TILE_ROWS, aligned_zeros, whole_registers
from likelier.core.threads import blocks, checkpoint, parallel_map, thread_count, using
from likelier.core.types import Index, Precision, Vector
from likelier.recipe.models import Weights
from likelier.recipe.optimizers import SGD, Adam
from likelier.recipe.part import ACTIVATIONS
from likelier.recipe.stochastic import batch_steps as steps
from likelier.recipe.stochastic.backpropagation import LAYER
from likelier.recipe.stochastic.batch_rates import batch_rate
from likelier.recipe.stochastic.batch_steps import FIRST, SECOND, THETA
from likelier.recipe.stochastic.descent import Descent, Examples, Problem
from likelier.recipe.stochastic.scaling import (
    AVERAGED,
    FACTOR,
    ORIGIN,
    ROWS,
    SEEN,
    STEPS,
    WEIGHT,
)
from likelier.recipe.stochastic.tickets import new_board

_FULL_BATCH = 240
_BLOCK_WEIGHTS = 2**13
_SPARSE_BLOCKS = 16
# Weights times rows: the least for a thread in a batch and in an epoch, and the most in a call.
_SHARED_BATCH, _SHARED_CALL, _LONG_CALL = 4e5, 2e7, 5e8


class BatchDescent(Descent):
    """Hidden layers are trained in float32. Linear models, and sums of gradients, are float64."""

    def __init__(self, problem: Problem, n_jobs: int | None, is_whole_set: bool) -> None:
        """`is_whole_set` says that the examples are not just part of a stream."""
        super().__init__(problem)
        recipe, optimizer, self.n_jobs = problem.recipe, self.optimizer, n_jobs
        self.dtype: Precision = (
            np.float32 if recipe.is_stochastic and not recipe.is_linear else np.float64
        )
        self.batch_size = getattr(optimizer, "batch_size", _FULL_BATCH)
        if isinstance(optimizer, Adam):
            self.set(rule=steps.ADAM, momentum=optimizer.beta_1, beta_2=optimizer.beta_2)
            self.set(epsilon=optimizer.epsilon)
        elif isinstance(optimizer, SGD):
            self.set(rule=steps.MOMENTUM, momentum=optimizer.momentum, nesterov=optimizer.nesterov)
        else:
            self.set(rule=steps.SUM)
        if sparsity := getattr(recipe.model, "sparsity", 0.0):
            self.set(sparsity=sparsity, code_layer=len(self.widths) // 2)
        self.set(noise=getattr(recipe.model, "noise", 0.0))
        self._rule, self._capacity = int(self.s["rule"]), 0
        self._strengths = recipe.penalty.strengths
        self.is_whole_set = is_whole_set

    def begin(self, theta: Vector | None, history: dict[str, Any], examples: Examples) -> None:
        recipe, n_rows = self.problem.recipe, len(examples.order)
        if min(n_rows, self.batch_size) > self._capacity:
            self._lay_out(min(n_rows, self.batch_size))
        kept, parameters = history.get("parameters"), self.parameters
        # On a stream, layers keep their weights for standardised columns as the scales settle.
        follows_scales = kept is not None and not recipe.is_linear
        if kept is not None:
            parameters[:, : self.size] = kept
            if history["rule"] != self._rule:
                parameters[FIRST:] = 0.0
        else:
            parameters[:] = 0.0
            if not recipe.is_linear:
                parameters[THETA, : self.size] = self._drawn(history["seed"])
        is_mean = self.is_averaged and history["clock"][AVERAGED]
        if follows_scales:
            self._recall(history)
            self._load(theta, SECOND if is_mean else THETA)
        self._take(history, examples)
        if not follows_scales:
            self._load(theta, SECOND if is_mean else THETA)
        self._transpose()
        self.s["seed"] = history["seed"]
        if recipe.is_summed:
            weight = n_rows * self.clock[WEIGHT] / self.clock[SEEN]
            most = self.batch_size if recipe.is_stochastic else math.inf
            self.s["l2"] = self._strengths[1] / min(weight, most)

    def run(self) -> float:
        order, s = self.order, self.s
        n_batches = -(-len(order) // self.batch_size)
        s["cost"], s["share"] = 0.0, len(order)
        if self._rule != steps.SUM:
            s["rate"] = batch_rate(self, len(order) / n_batches, self.is_whole_set)
        if self._is_own_loss:
            for batch in range(n_batches):
                checkpoint()
                self._own_batch(
                    order[batch * len(order) // n_batches : (batch + 1) * len(order) // n_batches]
                )
        else:
            self._share_out(order, n_batches, steps.WHOLE)
        cost = s["cost"] / len(order) + self._penalty()
        return float(cost if self.is_raw else cost * s["unit"] * s["pull"])

    def gradient(self, theta: Vector) -> tuple[float, Vector]:
        """The cost at weights for standardised data, in its own unit, and its gradient."""
        self.parameters[THETA, : self.size], self.parameters[FIRST] = theta, 0.0
        self._transpose()
        cost = self.run() / (self.s["unit"] * self.s["pull"])
        gradient = self.parameters[FIRST, : self.size].copy()
        for slopes, coef in zip(
            *(Weights.of(flat, self.widths).coefs for flat in (gradient, theta)), strict=True
        ):
            slopes += self.s["l2"] * coef
        return cost, gradient

    def theta(self) -> Vector:
        raw, is_mean = np.empty(self.size), self.is_averaged and self.clock[AVERAGED]
        steps.convert(
            raw, self.parameters[SECOND if is_mean else THETA], self.layers, self.scaling, True
        )
        return raw

    def finish(self) -> dict[str, Any]:
        self.history["parameters"] = self.parameters[:, : self.size].copy()
        self.history["rule"] = self._rule
        return super().finish()

    def _transpose(self) -> None:
        """The backward pass's copy of weights that were set from outside."""
        for copy, coef in zip(self._transposed, self._own.coefs[1:], strict=True):
            copy[:] = coef.T

    def _penalty(self) -> float:
        """It is NaN if any weight is not finite."""
        l1, l2, d = self._strengths[0], float(self.s["l2"]), self.widths[0]
        value = 0.0 * float(np.einsum("i->", self.parameters[THETA]))
        if self.problem.recipe.is_linear:
            l1, l2 = uncompiled(steps.linear_strengths)(l1, l2, self.scaling, slice(d), d)
            w = abs(self._own.coefs[0].T)
            return value + float(np.einsum("ij,j->", w, l1) + np.einsum("ij,ij,j->", w, w, l2) / 2)
        for w in self._own.coefs:
            value += l2 / 2 * float(np.einsum("ij,ij->", w, w))
            value += l1 * float(np.einsum("ij->", abs(w))) if l1 else 0.0
        return value

    def _load(self, theta: Vector | None, row: int) -> None:
        if theta is not None:
            steps.convert(theta.copy(), self.parameters[row], self.layers, self.scaling, False)

    def _drawn(self, seed: int) -> Vector:
        """Glorot and Bengio's uniform start."""
        theta = np.random.default_rng(seed).random(self.size, np.float32) * 2 - 1
        gain = 2.0 if self.problem.recipe.model.activation == "logistic" else 6.0
        for coef, intercept in zip(*Weights.of(theta, self.widths), strict=True):
            bound = math.sqrt(gain / sum(coef.shape))
            coef *= bound
            intercept *= bound
        return theta

    def _lay_out(self, n_rows: int) -> None:
        dtype, widths = self.dtype, self.widths
        strides = [whole_registers(width + 1, dtype) for width in widths]
        strides[0] *= not self.is_sparse
        self.layers, found = np.zeros(len(widths) - 1, LAYER), []
        weights, inputs, free = 0, 0, n_rows * strides[0]
        for k, activation in enumerate(self.problem.activations):
            (n_in, n_out), room = widths[k : k + 2], n_rows * strides[k + 1]
            places = weights, inputs, free, free + room, free + 2 * room
            self.layers[k] = (
                n_in,
                n_out,
                ACTIVATIONS.index(activation),
                *places,
                *strides[k : k + 2],
            )
            weights, inputs = weights + (n_in + 1) * n_out, free
            free += 2 * room + (n_out * strides[k] if k else 0)
            size = max(_BLOCK_WEIGHTS // strides[k + 1] // TILE_ROWS, 8) * TILE_ROWS
            size = size if strides[k] else max(size, n_in // _SPARSE_BLOCKS + 1)
            found += [(k, part.start, part.stop) for part in blocks(n_in + 1, size)]
        check_memory(
            np.dtype(dtype).itemsize * (free + 6.0 * self.size) + 8.0 * self.size,
            f"Training {self.size:,} weights in batches of {n_rows:,} rows",
            "Use smaller layers or batches.",
        )
        work = aligned_zeros((free,), dtype)
        if not self.is_sparse:
            work[widths[0] : n_rows * strides[0] : strides[0]] = 1.0
        self.parameters = aligned_zeros((3, whole_registers(self.size + 32, dtype)), dtype)
        self._own = Weights.of(self.parameters[THETA], widths)
        self._transposed = [
            work[start:][: n_out * stride].reshape(n_out, stride)[:, :n_in]
            for start, n_in, n_out, stride in self.layers[
                ["transposed", "n_in", "n_out", "in_stride"]
            ][1:]
        ]
        self._room = max((last - first) * widths[k + 1] for k, first, last in found) + 32
        self._gradient, self._capacity = aligned_zeros((self._room,), self.dtype), n_rows
        self.net = (
            self.layers,
            np.array(found),
            self.scaling,
            self.parameters,
            work,
            np.zeros((2, n_rows)),
        )

    def _share_out(self, order: Index, n_batches: int, half: int) -> None:
        """Run the batches, on as many threads as they are worth, and move the clock."""
        per_batch, n_threads, board = self.size * (len(order) / n_batches + 8), 1, new_board()
        budget = int(_LONG_CALL / (per_batch + 2e3) * (1 + len(self.net[1]))) + 1
        arguments = *self.X, self.y, self.weights, order, self.settings, self.clock, self.net, board

        def serve(thread: int) -> None:
            gradient = aligned_zeros((self._room,), self.dtype) if thread else self._gradient
            while not steps.serve(*arguments, gradient, n_batches, half, budget):
                checkpoint()
                time.sleep(0)  # the thread that it waits for may need this core

        self.s["n_row_tasks"] = 1
        if per_batch * n_batches < _SHARED_CALL:
            serve(0)
        else:
            with using(self.n_jobs):
                n_threads = max(1, min(thread_count(), int(per_batch / _SHARED_BATCH)))
                self.s["n_row_tasks"] = n_threads
                parallel_map(serve, range(n_threads))
        if half != steps.FORWARD:
            self.clock[ROWS] += len(order)
            self.clock[STEPS] += n_batches
            if self.is_averaged:
                self.clock[AVERAGED] += min(
                    max(self.clock[ROWS] + 1 - self.s["average"], 0), len(order)
                )

    def _own_batch(self, rows: Index) -> None:
        self._share_out(rows, 1, steps.FORWARD)
        layer, (*_, work, notes), n_rows = self.layers[-1], self.net, len(rows)
        outputs, slopes = (
            work[layer[name] :][: n_rows * layer["out_stride"]].reshape(n_rows, -1)[
                :, : layer["n_out"]
            ]
            for name in ("outputs", "slopes")
        )
        scaling, factors = self.scaling[:, self.widths[0] :], notes[0, :n_rows]
        y = self.y.reshape(-1, self.problem.n_targets)[rows]
        with np.errstate(all="ignore"):
            values, own = self.problem.recipe.loss.of_rows(
                scaling[ORIGIN] + scaling[FACTOR] * outputs, y
            )
            # Several targets share one unit here, since the loss comes summed over them.
            gain = 1.0 if self.is_raw else 1 / (self.s["unit"] * self.s["pull"])
            slopes[:] = own * (gain * scaling[FACTOR]) * factors[:, None]
            notes[1, :n_rows] = values * gain * factors
        self._share_out(rows, 1, steps.BACKWARD)
