"""The direction network: one small LC-BLSTM, shared by all azimuths.

Tensors are (steps, scenes, CELLS, channels). A cell is 10° wide and holds two of the map's azimuths.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxloc.directions.features import FeatureSettings
from voxloc.directions.steering import AZIMUTHS

CELLS = AZIMUTHS // 2
HIDDEN = 32
BACKWARD = 8
MAPS_GAIN = 4.0  # brings the maps to about the size of the side features
_HEAD = 24

State = tuple[Tensor, ...]  # (h, c) of the memory LSTM, then of the forward LSTM


class Across(nn.Module):
    """A circular convolution over azimuth, with the maximum over all azimuths as a side input."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.near = nn.Linear(width * inputs, outputs)
        self.far = nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # As a channels-last image with a row for each step and scene, for which torch has fast kernels.
        def image(cells: Tensor) -> Tensor:
            return cells.reshape(1, -1, *cells.shape[2:]).permute(0, 3, 1, 2)

        def cells(picture: Tensor) -> Tensor:
            return picture.permute(0, 2, 3, 1).reshape(*x.shape[:2], picture.shape[3], -1)

        reach = self.width // 2
        wrapped = torch.cat((x[:, :, -reach:], x, x[:, :, :reach]), dim=2)
        kernel = self.near.weight.view(-1, 1, self.width, x.shape[-1]).permute(0, 3, 1, 2)
        near = cells(functional.conv2d(image(wrapped), kernel, self.near.bias))
        return functional.relu(near + self.far(cells(functional.max_pool2d(image(x), (1, CELLS)))))


class Network(nn.Module):
    """Evidence is gathered over time in each cell, compared across cells, then read by the LC-BLSTM."""

    def __init__(self, features: FeatureSettings) -> None:
        super().__init__()
        self.maps = nn.Linear(2 * features.map_channels, HIDDEN)
        self.side = nn.Sequential(
            nn.Linear(features.side_channels, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN, bias=False)
        )
        self.first = Across(HIDDEN, HIDDEN, 3)
        self.memory = nn.LSTM(HIDDEN, HIDDEN)
        self.second = Across(HIDDEN, HIDDEN, 5)
        self.forwards = nn.LSTM(HIDDEN, HIDDEN)
        self.backwards = nn.LSTM(HIDDEN, BACKWARD)
        self.head = Across(HIDDEN + BACKWARD, _HEAD, 3)
        self.logits = nn.Linear(_HEAD, 2)
        with torch.no_grad():
            self.logits.bias.fill_(-3)
            for lstm in (self.memory, self.forwards):
                # Start with memories from one step to about a second long.
                opening, forgetting, _, _ = lstm.get_parameter("bias_ih_l0").chunk(4)
                opening.copy_(-0.5 * forgetting.uniform_(0, 3))

    def forward(
        self, maps: Tensor, side: Tensor, lookahead: int, state: State | None = None
    ) -> tuple[Tensor, State]:
        """maps: (steps, scenes, AZIMUTHS, channels). side: (steps, scenes, channels).

        Returns logits, (steps - lookahead, scenes, AZIMUTHS), and the state after the last step.
        """
        steps, scenes = maps.shape[:2]
        x = MAPS_GAIN * self.maps(maps.reshape(steps, scenes, CELLS, -1)) + self.side(side)[:, :, None]
        x = self.first(functional.relu(x))
        remembered, memory = self.memory(x.flatten(1, 2), state and state[:2])
        x = self.second(x + remembered.view(x.shape)).flatten(1, 2)
        past, forwards = self.forwards(x, state and state[2:])
        # Latency control: for every step, a fresh backward run from `lookahead` steps later.
        windows = torch.stack([x[lookahead - back : steps - back] for back in range(lookahead + 1)])
        future = self.backwards(windows.flatten(1, 2))[1][0].view(steps - lookahead, -1, BACKWARD)
        both = torch.cat((past[: steps - lookahead], future), dim=-1).view(
            steps - lookahead, scenes, CELLS, -1
        )
        return self.logits(self.head(both)).flatten(2), (*memory, *forwards)
