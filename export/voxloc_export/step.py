"""The trained network as one streaming step with explicit state, which is what both graphs hold.

Convolutions and LSTMs are written as matrix products with the cells as the batch,
since those are what both engines can run in int8.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxloc.directions.steering import AZIMUTHS
from voxloc.latency import MAX_LOOKAHEAD_STEPS
from voxloc_training.network import BACKWARD, CELLS, HIDDEN, MAPS_GAIN, Across, Network

_STATE_SHAPES = (
    *[(CELLS, HIDDEN)] * 4,  # h and c of the two forward LSTMs
    (MAX_LOOKAHEAD_STEPS * CELLS, 4 * BACKWARD),  # the backward LSTM's recent inputs, newest first
    (MAX_LOOKAHEAD_STEPS * CELLS, HIDDEN),  # the forward LSTM's recent outputs, newest first
)


def _linear(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], bias=bias is not None)
    layer.load_state_dict({"weight": weight} if bias is None else {"weight": weight, "bias": bias})
    return layer


def _gate_weights(lstm: nn.LSTM) -> tuple[Tensor, Tensor, Tensor]:
    """Input weights, recurrent weights and bias, with the three sigmoid gates first and the tanh last."""
    order = torch.arange(4 * lstm.hidden_size).view(4, -1)[[0, 1, 3, 2]].flatten()
    inputs, recurrent, bias, second_bias = (parameter.detach()[order] for parameter in lstm.parameters())
    return inputs, recurrent, bias + second_bias


def _cell(gates: Tensor, c: Tensor | None) -> tuple[Tensor, Tensor]:
    size = gates.shape[1] // 4
    switches, new = gates.split((3 * size, size), dim=1)
    opening, forgetting, showing = switches.sigmoid().split(size, dim=1)
    c = opening * new.tanh() if c is None else opening * new.tanh() + forgetting * c
    return showing * c.tanh(), c


class _Across(nn.Module):
    def __init__(self, layer: Across) -> None:
        super().__init__()
        self.near, self.far = layer.near, layer.far
        offsets = torch.arange(layer.width) - layer.width // 2
        self.neighbours = nn.Buffer(((torch.arange(CELLS)[:, None] + offsets) % CELLS).flatten().int())

    def forward(self, x: Tensor) -> Tensor:
        near = self.near(x.index_select(0, self.neighbours).view(CELLS, -1))
        return functional.relu(near + self.far(x.amax(dim=0, keepdim=True)))


class Step(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.maps = _linear(MAPS_GAIN * network.maps.weight, MAPS_GAIN * network.maps.bias)
        self.side, self.logits = network.side, network.logits
        self.first, self.second, self.head = map(_Across, (network.first, network.second, network.head))
        self.memory, self.forwards = (
            _linear(torch.cat((inputs, recurrent), dim=1), bias)
            for inputs, recurrent, bias in map(_gate_weights, (network.memory, network.forwards))
        )
        inputs, recurrent, bias = _gate_weights(network.backwards)
        self.backward_inputs, self.backward_recurrent = _linear(inputs, bias), _linear(recurrent)
        self._side_channels = network.side.get_parameter("0.weight").shape[1]

    def example_inputs(self) -> dict[str, Tensor]:
        return {
            "maps": torch.zeros(AZIMUTHS, self.maps.in_features // 2),
            "side": torch.zeros(1, self._side_channels),
            "lookahead": torch.tensor([MAX_LOOKAHEAD_STEPS], dtype=torch.int32),
        } | {f"state{n}": torch.zeros(shape) for n, shape in enumerate(_STATE_SHAPES)}

    def forward(
        self,
        maps: Tensor,
        side: Tensor,
        lookahead: Tensor,
        state0: Tensor,
        state1: Tensor,
        state2: Tensor,
        state3: Tensor,
        state4: Tensor,
        state5: Tensor,
    ) -> dict[str, Tensor]:
        x = self.first(functional.relu(self.maps(maps.view(CELLS, -1)) + self.side(side)))
        memory = _cell(self.memory(torch.cat((x, state0), dim=1)), state1)
        x = self.second(x + memory[0])
        forwards = _cell(self.forwards(torch.cat((x, state2), dim=1)), state3)
        # One backward run from the newest step passes through every look-ahead in turn.
        recent = [self.backward_inputs(x), *state4.split(CELLS)]
        h, c = _cell(recent[0], None)
        future = [h]
        for gates in recent[1:]:
            h, c = _cell(gates + self.backward_recurrent(h), c)
            future.append(h)
        past = torch.cat((forwards[0], state5))
        both = [
            runs.view(MAX_LOOKAHEAD_STEPS + 1, CELLS, -1).index_select(0, lookahead).view(CELLS, -1)
            for runs in (past, torch.cat(future))
        ]
        scores = self.logits(self.head(torch.cat(both, dim=1))).sigmoid().view(AZIMUTHS)
        states = (*memory, *forwards, torch.cat(recent[:-1]), past[:-CELLS])
        return {"scores": scores} | {f"next{n}": state for n, state in enumerate(states)}
