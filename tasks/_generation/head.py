"""The head that writes text from the backbone's states."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.errors import UserError
from toolkit.nn import Batch, Encoded, Encoder, Head
from toolkit.nn.alignment import AdditiveAlignment, DotAlignment, HardAlignment, LocalAlignment, Memory, NoAlignment
from toolkit.nn.decoder import BahdanauDecoder, Decoded, Decoder, Maxout, ParallelDecoder
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.encoder import recurrent_layer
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
    if settings.attention == "additive":
        return AdditiveAlignment(width, states, (width + 1) // 2)
    return NoAlignment()


def final_state(encoded: Encoded, bidirectional: bool) -> Tensor:
    """Each direction's state after it has read the whole row: (B, W)."""
    last = (encoded.mask.sum(1) - 1)[:, None, None].expand(-1, 1, encoded.states.size(2))
    at_end = encoded.states.gather(1, last)[:, 0]
    half = at_end.size(1) // 2
    return torch.cat([at_end[:, :half], encoded.states[:, 0, half:]], 1) if bidirectional else at_end


class Pointed(NamedTuple):
    """weights: where to copy from, (B, Q, T). odds: the log-odds of copying rather than writing, (B, Q)."""

    weights: Tensor
    odds: Tensor


class GeneratorHead(Head):
    """An attentional decoder with a maxout output and, over text, a pointer (See et al. 2017)."""

    grows = False

    def __init__(self, backbone: Encoder, settings: DecoderSettings, shortlist: np.ndarray) -> None:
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
        self.shortlist = Shortlist(torch.from_numpy(shortlist))
        self.own_layer = recurrent_layer(backbone.settings, backbone.width + width) if settings.own_layer else None

    def set_shortlist(self, shortlist: np.ndarray) -> None:
        self.shortlist = Shortlist(torch.from_numpy(shortlist)).to(self.piece_bias.device)

    def read(self, backbone: Encoder, batch: Tensors) -> Encoded:
        source = Batch.of(batch)
        if self.own_layer is None:
            encoded: Encoded = backbone(source)  # called as a module, so that users' hooks on it fire
            return encoded
        return self.read_embedded(backbone, backbone.embed(source), source.mask)

    def read_embedded(self, backbone: Encoder, embedded: Tensor, mask: Tensor) -> Encoded:
        encoded = backbone.encode(embedded, mask)
        if self.own_layer is None:
            return encoded

        # The layer sees the embeddings too, so it doesn't depend on what other heads let the backbone keep of a word.
        both = self.dropout(torch.cat([encoded.states, embedded], -1))  # (B, T, W + E)
        states = encoded.states + self.own_layer(both, mask)  # (B, T, W)
        return Encoded(states * mask[..., None], mask, encoded.pooled)

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """All that the steps need of the input, and the first `state`, (B, 1, ·)."""
        encoded = self.read(backbone, batch)
        summary = final_state(encoded, backbone.settings.bidirectional)  # (B, W)
        if self.settings.attention == "none":
            states = summary[:, None]
            mask = encoded.mask[:, :1]
        else:
            states = encoded.states
            mask = encoded.mask
            summary = summary + encoded.pooled

        # No step changes the keys of the attention or of the pointer, so they are made once.
        memory = self.decoder.alignment.remember(self.dropout(states), mask)
        outputs = {"states": memory.states, "keys": memory.keys, "readable": memory.mask}
        if self.pointer is not None:
            source = batch["ids"][..., 0].long()  # (B, T)
            outputs["pointer_keys"] = self.pointer.key(states)
            outputs["source"] = source
            outputs["twins"] = self.shortlist.twins(source)
        outputs["state"] = self.bridge(summary).tanh()[:, None]
        return outputs

    def _embed(self, previous: Tensor) -> Tensor:
        embedded: Tensor = self.norm(self.pieces(previous))
        return embedded

    def _readout(
        self, embedded: Tensor, previous: Tensor, decoded: Decoded, encoded: Tensors
    ) -> tuple[Tensor, Pointed | None]:
        """Maxout's output, (B, Q, E), and the pointer's."""
        features = self.dropout(torch.cat([decoded.output, decoded.context], -1))  # (B, Q, H + W)
        hidden = self.maxout(torch.cat([embedded.to(features.dtype), features], -1))
        if self.pointer is None:
            return hidden, None
        return hidden, Pointed(*self.pointer(features, previous, encoded["pointer_keys"], encoded["source"]))

    def likelihoods(self, backbone: Encoder, batch: Tensors) -> tuple[Tensor, Tensor]:
        """By teacher forcing, for each real piece of `targets` (B, K, U): its log-probability and smoothing term."""
        encoded = self.encode(backbone, batch)
        targets = batch["targets"]

        # The decoder's input is the targets, a step late, with word dropout (Bowman et al. 2016).
        previous = F.pad(targets[..., :-1], (1, 0), value=START)
        inputs = previous
        if self.training and self.settings.hide_previous:
            inputs = previous * (torch.rand(previous.shape, device=previous.device) >= self.settings.hide_previous)
        embedded = self.dropout(self._embed(inputs)).to(encoded["state"].dtype)  # (B, K, U, E)

        # Decode every step.
        initial = encoded["state"].expand(-1, targets.size(1), -1)
        decoded = self.decoder(embedded, initial, _memory(encoded))  # (B, K × U, ·)
        hidden, pointed = self._readout(embedded.flatten(1, 2), previous.flatten(1), decoded, encoded)

        # Only real pieces are projected onto the vocabulary, and their number is rounded up to one of a few.
        real = (targets != PAD).flatten().nonzero()[:, 0]
        rows = F.pad(real, (0, int(rounded_up(len(real))) - len(real)))
        written, smoothing = self.shortlist.log_likelihoods(
            hidden.flatten(0, 1).index_select(0, rows), self.pieces.weight, self.piece_bias, targets.flatten()[rows]
        )
        written = written[: len(real)]
        smoothing = smoothing[: len(real)]
        if pointed is None:
            return written, smoothing

        # Mix writing with copying from any place that holds the target.
        holds_target = encoded["source"][:, None] == targets.flatten(1)[..., None]  # (B, K × U, T)
        copied = (pointed.weights * holds_target).sum(2).flatten()[real]
        odds = pointed.odds.flatten()[real]
        return torch.logaddexp(written + F.logsigmoid(-odds), (copied + 1e-30).log() + F.logsigmoid(odds)), smoothing

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        """Cross-entropy with label smoothing (Szegedy et al. 2016)."""
        log_probabilities, smoothing = self.likelihoods(backbone, batch)
        return -torch.lerp(log_probabilities, smoothing, self.settings.label_smoothing).mean()

    def step(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """From `encode`'s results, `state` (B, K, ·) and `previous` (B, K): the `count` best pieces, and END apart."""
        # Advance the decoder.
        embedded = self._embed(batch["previous"])  # (B, K, E)
        decoded, state = self.decoder.step(embedded, batch["state"], _memory(batch))
        hidden, pointed = self._readout(embedded, batch["previous"], decoded, batch)
        outputs = {"next_state": state, "attention": decoded.weights}

        # Choose the best pieces, written or copied.
        probabilities = self.shortlist.probabilities(hidden, self.pieces.weight, self.piece_bias)
        ending = probabilities[..., END : END + 1]
        if pointed is None:
            best, pieces = self.shortlist.best(probabilities, batch["count"])  # (B, K, count)
            write_gate = torch.ones_like(ending)
        else:
            # (1 − g) (p + e^odds α) is the mixture, and leaves the large matrix untouched until the best are chosen.
            odds = pointed.odds.clamp(max=30)[..., None]
            best, pieces = self.shortlist.best_with_copies(
                probabilities, batch["count"], pointed.weights * odds.exp(), batch["source"], batch["twins"]
            )
            write_gate = (-odds).sigmoid()
            outputs["copying"] = pointed.weights * odds.sigmoid()  # (B, K, T)
        scores = (torch.cat([best, ending], -1) * write_gate + 1e-37).log()  # (B, K, count + 1)
        return outputs | {"pieces": pieces, "scores": scores}


def _memory(encoded: Tensors) -> Memory:
    return Memory(encoded["states"], encoded["keys"], encoded["readable"])
