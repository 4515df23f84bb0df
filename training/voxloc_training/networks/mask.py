"""The speech mask's network. It runs once for a stride, where the direction network runs for each cell."""

import numpy as np
import torch
from torch import Tensor, nn

from voxloc.maps.directions.features import FeatureSettings
from voxloc.maps.directions.mask import PRESENCES, VERDICTS
from voxloc.maps.directions.onsets import FRAMES, LEVEL, SPARE, WEIGHT

HIDDEN = 96
_GROUP = 4  # neighbouring bins that the local layers read together
_LOCAL = 20
_CONTEXT = 8


class MaskNetwork(nn.Module):
    """Layers that all frequencies share see fine detail, and an LSTM over the whole spectrum guides them."""

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__()
        frames, bins = settings.stride_frames, len(settings.stft.frequencies_hz)
        self.shape = (FRAMES + frames, bins)
        groups = bins // _GROUP
        self.local = nn.Linear(_GROUP * self.shape[0], _LOCAL)
        self.whole = nn.Linear(groups * _LOCAL, HIDDEN)
        self.memory = nn.LSTM(HIDDEN, HIDDEN)
        self.context = nn.Linear(HIDDEN, groups * _CONTEXT)
        self.presence = nn.Linear(HIDDEN, PRESENCES)
        self.joined = nn.Linear(_LOCAL + _CONTEXT, 24)
        self.logits = nn.Linear(24, _GROUP)
        # Levels count as logarithms, relative to the stride's mean. The other two rows are sums over frames.
        counts = torch.isin(torch.arange(self.shape[0]), torch.tensor([WEIGHT, SPARE]))[:, None].float()
        self.count_gain = nn.Buffer(counts * 3 / frames, persistent=False)
        self.level_gain = nn.Buffer((1 - counts) * 0.5, persistent=False)
        summed = torch.arange(self.shape[0])[:, None] < FRAMES
        self.offset = nn.Buffer((1 - counts) * (1.5 - summed.float()) - counts, persistent=False)

    def encode(self, cues: Tensor) -> tuple[Tensor, Tensor]:
        """cues: (n, rows, bins). Returns (n * groups, _LOCAL) and (n, HIDDEN)."""
        levels = (cues / cues[:, LEVEL : LEVEL + 1].mean(dim=2, keepdim=True)).clamp(1e-4, 100.0).log()
        x = levels * self.level_gain + cues * self.count_gain + self.offset
        local = self.local(x.transpose(1, 2).reshape(-1, self.local.in_features)).relu()
        return local, self.whole(local.view(len(cues), -1)).relu()

    def decode(self, local: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        """Returns logits: (n, bins) and (n, PRESENCES)."""
        joined = self.joined(torch.cat((local, self.context(whole).view(-1, _CONTEXT)), dim=1)).relu()
        return self.logits(joined).view(len(whole), -1), self.presence(whole)

    def forward(
        self, cues: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """cues: (strides, scenes, rows, bins). The logits have a row for each stride and scene."""
        local, whole = self.encode(cues.flatten(0, 1))
        remembered, after = self.memory(whole.unflatten(0, cues.shape[:2]), state)
        return *self.decode(local, whole + remembered.flatten(0, 1)), after


def mask_outputs(logits: Tensor, presence: Tensor) -> Tensor:
    """As `voxloc.maps.directions.mask.Mask` returns them. The verdicts begin with the mask's band means."""
    voice = logits.sigmoid()
    bands = voice.view(len(voice), VERDICTS - PRESENCES, -1).mean(dim=2)
    return torch.cat((voice, 1 - voice, bands, presence.sigmoid()), dim=1)


class TorchMask:
    """A `Mask` for training, where no graph has been exported yet."""

    def __init__(self, network: MaskNetwork) -> None:
        self._network = network
        self.reset()

    def reset(self) -> None:
        self._state: tuple[Tensor, Tensor] | None = None

    @torch.no_grad()
    def process(self, cues: np.ndarray) -> np.ndarray:
        logits, presence, self._state = self._network(torch.from_numpy(cues)[:, None], self._state)
        return mask_outputs(logits, presence).numpy()
