"""The reader: the backbone encodes question and context, and attention between them scores starts and ends."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn import Batch, Encoder, Head, Recurrent
from toolkit.nn.alignment import Alignment
from toolkit.nn.attention import MASKED, masked_softmax
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.head import Tensors

from .matching import FEATURES
from .settings import ReaderSettings


class Likeness(nn.Module):
    """The cosines between the pretrained vectors of context and question words.

    A few thousand questions are too few to learn which words mean the same, and the vectors know it already.
    """

    def __init__(self, embedding: int) -> None:
        super().__init__()
        self.worth = nn.Linear(embedding, 1)
        self.for_context, self.for_question = nn.Linear(3, embedding), nn.Linear(1, embedding)
        #: How much each of the two alignments leans on the cosines.
        self.gains = nn.Parameter(torch.ones(2))

    def forward(self, batch: Tensors, asked: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Additions to the context's input, to the question's, and to the scores of the alignments (2, B, T, Q)."""
        context, question = (F.normalize(batch[name].float(), dim=2) for name in ("vectors", "question_vectors"))
        cosines = (context @ question.transpose(1, 2)).float().relu()
        cosines = cosines * (batch["mask"][..., None] & batch["question_mask"][:, None])
        weighted = cosines * self.worth(asked).transpose(1, 2).sigmoid()
        features = torch.stack([cosines.amax(2), 2 * weighted.amax(2), (weighted * cosines).sum(2)], 2)
        scores = 6 * self.gains[:, None, None, None] * cosines
        return self.for_context(features), self.for_question(cosines.amax(1)[..., None]), scores


class ReaderHead(Head):
    grows = False

    def __init__(self, backbone: Encoder, settings: ReaderSettings) -> None:
        super().__init__()
        self.settings = settings
        embedding, width = backbone.settings.embedding, backbone.width
        self.likeness = Likeness(embedding) if settings.likeness and backbone.tokenizer.vectors else None
        self.from_matches = nn.Linear(FEATURES, embedding)
        self.similar = nn.Linear(embedding, embedding, bias=False)
        self.from_similar = nn.Linear(2 * embedding, embedding, bias=False)
        self.alignment = Alignment(width, width, 128)
        self.fuse = nn.Linear(3 * width, width)
        self.from_question = nn.Linear(width, width, bias=False)
        self.layer = Recurrent(width, settings.hidden, backbone.settings.cell)
        # Starts and ends are scored against the question; position 0 of each result stands for "no answer".
        self.ends = nn.Linear(width, 2 * self.layer.width)
        self.fixed_ends = nn.Linear(self.layer.width, 2)
        self.no_answer = nn.Linear(width + self.layer.width, 2)
        self.dropout = LockedDropout(backbone.settings.dropout)

    def _scores(self, backbone: Encoder, context: Batch, question: Batch, batch: Tensors) -> tuple[Tensor, Tensor]:
        """Log-probabilities of starts and ends, (B, 2, 1 + T), and each context word's fit to each question word."""
        words, asked = backbone.embed(context), backbone.embed(question)
        marks, question_marks = (3 * self.from_matches(batch[name]) for name in ("matches", "question_matches"))
        first_prior = second_prior = 0.0
        if self.likeness is not None:
            for_context, for_question, priors = self.likeness(batch, asked)
            marks, question_marks = marks + for_context, question_marks + for_question
            first_prior, second_prior = priors[0], priors[1]
        # Before the backbone, each context word meets the question words that are like it (Chen et al. 2017).
        alike = self.similar(words) @ self.similar(asked).transpose(1, 2) * (3 * words.size(2) ** -0.5)
        met = masked_softmax(alike + first_prior, question.mask[:, None]) @ asked
        read = backbone.encode(words + self.from_similar(torch.cat([met, met * words], 2)) + marks, context.mask)
        wanted = backbone.encode(asked + question_marks, question.mask)

        states = self.dropout(read.states)
        memory = self.alignment.remember(self.dropout(wanted.states), wanted.mask)
        affinity = self.alignment.scores(states, memory).float() + second_prior
        aligned = masked_softmax(affinity, wanted.mask[:, None]).to(states.dtype) @ memory.states
        fused = (
            self.fuse(torch.cat([states, aligned, states * aligned], 2)) + self.from_question(wanted.pooled)[:, None]
        )
        states = self.dropout(self.layer(self.dropout(fused.relu()), context.mask))
        queries = self.ends(wanted.pooled).unflatten(1, (2, self.layer.width)) * self.layer.width**-0.5
        scores = (queries @ states.transpose(1, 2) + self.fixed_ends(states).transpose(1, 2)).float()
        scores = scores.masked_fill(~context.mask[:, None], MASKED)
        best = scores[:, :1].softmax(2).to(states.dtype) @ states
        nothing = self.no_answer(torch.cat([read.pooled, best[:, 0]], 1)).float()
        return torch.cat([nothing[..., None], scores], 2).log_softmax(2), affinity

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        hidden = (self.settings.hide_spelling, self.settings.hide_word)
        scores, _ = self._scores(
            backbone,
            Batch.of(batch).with_word_dropout(*hidden),
            Batch.of(batch, "question_").with_word_dropout(0.1, 0),
            batch,
        )
        return F.nll_loss(scores.flatten(0, 1), batch["answers"].flatten())

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        context = Batch.of(batch).scaled_for_word_dropout(self.settings.hide_spelling)
        scores, affinity = self._scores(backbone, context, Batch.of(batch, "question_"), batch)
        return {"scores": scores, "attention": affinity.masked_fill(~batch["mask"][..., None], MASKED).softmax(1)}
