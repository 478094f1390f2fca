"""The head that writes text from the backbone's states."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.errors import UserError
from toolkit.nn import Batch, Encoded, Encoder, Head
from toolkit.nn.alignment import AdditiveAlignment, DotAlignment, HardAlignment, LocalAlignment, Memory, NoAlignment
from toolkit.nn.decoder import BahdanauDecoder, Decoded, Decoder, Maxout, ParallelDecoder
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.head import Tensors
from toolkit.nn.output import Pointer, Shortlist
from toolkit.text.lexicon import END, PAD, START
from toolkit.text.padding import rounded_up

from .settings import DecoderSettings

Attention = DotAlignment | AdditiveAlignment | LocalAlignment | HardAlignment | NoAlignment


def make_alignment(settings: DecoderSettings, states: int) -> Attention:
    width = settings.hidden
    if settings.attention == "dot":
        if states % settings.heads or width % settings.heads:
            raise UserError(
                f"--decoder.heads {settings.heads} must divide both --decoder.hidden ({width}) and the backbone's "
                f"width ({states}). Use --decoder.heads 1."
            )
        return DotAlignment(width, states, width, settings.heads)
    if settings.attention == "local":
        return LocalAlignment(width, states, width, settings.window)
    if settings.attention == "hard":
        return HardAlignment(width, states, width)
    return AdditiveAlignment(width, states, (width + 1) // 2) if settings.attention == "additive" else NoAlignment()


def final_state(encoded: Encoded, bidirectional: bool) -> Tensor:
    """Each direction's state after it has read the whole row: (B, W)."""
    last = (encoded.mask.sum(1) - 1)[:, None, None].expand(-1, 1, encoded.states.size(2))
    at_end = encoded.states.gather(1, last)[:, 0]
    half = at_end.size(1) // 2
    return torch.cat([at_end[:, :half], encoded.states[:, 0, half:]], 1) if bidirectional else at_end


class GeneratorHead(Head):
    grows = False

    def __init__(self, backbone: Encoder, settings: DecoderSettings, writable: np.ndarray) -> None:
        super().__init__()
        self.settings = settings
        pieces, width = backbone.embedding.pieces.weight.shape
        self.pieces = backbone.embedding.pieces if settings.share_embeddings else nn.Embedding(pieces, width)
        if not settings.share_embeddings:
            nn.init.normal_(self.pieces.weight, std=width**-0.5)
        self.piece_bias = nn.Parameter(torch.zeros(pieces))
        self.norm = nn.LayerNorm(width)
        parts = (settings.cell, width, backbone.width, settings.hidden, make_alignment(settings, backbone.width))
        self.decoder: Decoder = (
            ParallelDecoder(*parts, settings.dropout) if settings.kind == "parallel" else BahdanauDecoder(*parts)
        )
        self.bridge = nn.Linear(backbone.width, self.decoder.state_width)
        self.maxout = Maxout(width + settings.hidden + backbone.width, width)
        self.pointer = Pointer(settings.hidden + backbone.width, backbone.width) if settings.copies else None
        self.dropout = LockedDropout(settings.dropout)
        self.shortlist = Shortlist(torch.from_numpy(writable))

    def write_only(self, writable: np.ndarray) -> None:
        self.shortlist = Shortlist(torch.from_numpy(writable)).to(self.piece_bias.device)

    def read(self, backbone: Encoder, batch: Tensors) -> Encoded:
        encoded: Encoded = backbone(Batch.of(batch))
        return encoded

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """All that the steps need of the input, and the first `state`, (B, 1, ·)."""
        encoded = self.read(backbone, batch)
        summary = final_state(encoded, backbone.settings.bidirectional)
        if self.settings.attention == "none":
            states, mask = summary[:, None], encoded.mask[:, :1]
        else:
            states, mask, summary = encoded.states, encoded.mask, summary + encoded.pooled
        memory = self.decoder.alignment.remember(self.dropout(states), mask)
        found = {"states": memory.states, "keys": memory.keys, "readable": memory.mask}
        if self.pointer is not None:
            source = batch["ids"][..., 0].long()
            found |= {"pointer_keys": self.pointer.key(states), "source": source, "twins": self.shortlist.twins(source)}
        return found | {"state": self.bridge(summary).tanh()[:, None]}

    def _embed(self, previous: Tensor) -> Tensor:
        embedded: Tensor = self.norm(self.pieces(previous))
        return embedded

    def _outputs(self, embedded: Tensor, previous: Tensor, decoded: Decoded, known: Tensors) -> tuple[Tensor, ...]:
        """Maxout's output, and with a pointer its weights and log-odds."""
        seen = self.dropout(torch.cat([decoded.output, decoded.context], -1))
        hidden = self.maxout(torch.cat([embedded.to(seen.dtype), seen], -1))
        if self.pointer is None:
            return (hidden,)
        return hidden, *self.pointer(seen, previous, known["pointer_keys"], known["source"])

    def likelihoods(self, backbone: Encoder, batch: Tensors) -> tuple[Tensor, Tensor]:
        """By teacher forcing, for each real piece of `targets` (B, K, U): its log-probability and smoothing term."""
        known, targets = self.encode(backbone, batch), batch["targets"]
        previous = shown = F.pad(targets[..., :-1], (1, 0), value=START)
        if self.training and self.settings.hide_previous:
            shown = previous * (torch.rand(previous.shape, device=previous.device) >= self.settings.hide_previous)
        embedded = self.dropout(self._embed(shown)).to(known["state"].dtype)
        decoded = self.decoder(embedded, known["state"].expand(-1, targets.size(1), -1), _memory(known))
        hidden, *pointed = self._outputs(embedded.flatten(1, 2), previous.flatten(1), decoded, known)

        # Only real pieces are projected onto the vocabulary, and their number is rounded up to one of a few.
        real = (targets != PAD).flatten().nonzero()[:, 0]
        rows = F.pad(real, (0, int(rounded_up(len(real))) - len(real)))
        found = self.shortlist.log_likelihoods(
            hidden.flatten(0, 1).index_select(0, rows), self.pieces.weight, self.piece_bias, targets.flatten()[rows]
        )
        written, spread = (part[: len(real)] for part in found)
        if not pointed:
            return written, spread
        weights, odds = pointed
        copied = (weights * (known["source"][:, None] == targets.flatten(1)[..., None])).sum(2).flatten()[real]
        odds = odds.flatten()[real]
        return torch.logaddexp(written + F.logsigmoid(-odds), (copied + 1e-30).log() + F.logsigmoid(odds)), spread

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        chosen, spread = self.likelihoods(backbone, batch)
        return -torch.lerp(chosen, spread, self.settings.label_smoothing).mean()

    def step(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """From `encode`'s results, `state` (B, K, ·) and `previous` (B, K): the `count` best pieces, and END apart."""
        embedded = self._embed(batch["previous"])
        decoded, state = self.decoder.step(embedded, batch["state"], _memory(batch))
        hidden, *pointed = self._outputs(embedded, batch["previous"], decoded, batch)
        probabilities = self.shortlist.probabilities(hidden, self.pieces.weight, self.piece_bias)
        found, ending = {"next_state": state, "attention": decoded.weights}, probabilities[..., END : END + 1]
        if pointed:
            # (1 − g) (p + e^odds α) is the mixture, and leaves the large matrix untouched until the best are chosen.
            weights, odds = pointed[0], pointed[1].clamp(max=30)[..., None]
            copies, scale = (weights * odds.exp(), batch["source"], batch["twins"]), (-odds).sigmoid()
            best, pieces = self.shortlist.best_with_copies(probabilities, batch["count"], *copies)
            found["copying"] = weights * odds.sigmoid()
        else:
            (best, pieces), scale = self.shortlist.best(probabilities, batch["count"]), torch.ones_like(ending)
        scores = (torch.cat([best, ending], -1) * scale + 1e-37).log()
        return found | {"pieces": pieces, "scores": scores}


def _memory(known: Tensors) -> Memory:
    return Memory(known["states"], known["keys"], known["readable"])
