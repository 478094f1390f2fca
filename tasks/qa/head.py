"""The reader: the backbone encodes question and context, and attention between them scores starts and ends.

T is the context's length here, and Q the question's.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn import Batch, Encoded, Encoder, Head, Recurrent
from toolkit.nn.alignment import Alignment
from toolkit.nn.attention import MASKED, masked_softmax
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.head import Tensors

from .matching import Match
from .settings import ReaderSettings


class VectorSimilarity(nn.Module):
    """The cosines between the pretrained vectors of context and question words.

    A few thousand questions are too few to learn which words mean the same, and the vectors know it already.
    """

    def __init__(self, embedding: int) -> None:
        super().__init__()
        self.worth = nn.Linear(embedding, 1)
        self.for_context = nn.Linear(3, embedding)
        self.for_question = nn.Linear(1, embedding)
        #: How much each of the two alignments leans on the cosines.
        self.gains = nn.Parameter(torch.ones(2))

    def forward(self, batch: Tensors, question_embedded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Additions to the context's input, to the question's, and to the scores of the alignments (2, B, T, Q)."""
        # Compare every pair of real words.
        context = F.normalize(batch["vectors"].float(), dim=2)  # (B, T, V)
        question = F.normalize(batch["question_vectors"].float(), dim=2)  # (B, Q, V)
        cosines = (context @ question.transpose(1, 2)).float().relu()  # (B, T, Q)
        cosines = cosines * (batch["mask"][..., None] & batch["question_mask"][:, None])

        # Sum them up for each word, with a learned term weight for each question word.
        weighted = cosines * self.worth(question_embedded).transpose(1, 2).sigmoid()
        context_features = torch.stack([cosines.amax(2), 2 * weighted.amax(2), (weighted * cosines).sum(2)], 2)
        question_features = cosines.amax(1)[..., None]  # (B, Q, 1)
        attention_biases = 6 * self.gains[:, None, None, None] * cosines
        return self.for_context(context_features), self.for_question(question_features), attention_biases


class ReaderHead(Head):
    """DrQA's input features (Chen et al. 2017), then BiDAF's attention and modelling layer (Seo et al. 2017)."""

    grows = False

    def __init__(self, backbone: Encoder, settings: ReaderSettings) -> None:
        super().__init__()
        self.settings = settings
        embedding = backbone.settings.embedding
        width = backbone.width
        self.likeness = VectorSimilarity(embedding) if settings.likeness and backbone.tokenizer.vectors else None
        self.from_matches = nn.Linear(len(Match), embedding)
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

    def _encode_pair(
        self, backbone: Encoder, context: Batch, question: Batch, batch: Tensors
    ) -> tuple[Encoded, Encoded, Tensor | float]:
        """The encoded context and question, and a bias for the attention between their states."""
        # Embed the words, and the features that say how they match the other text.
        context_embedded = backbone.embed(context)  # (B, T, E)
        question_embedded = backbone.embed(question)  # (B, Q, E)
        context_features = 3 * self.from_matches(batch["matches"])
        question_features = 3 * self.from_matches(batch["question_matches"])
        word_bias = state_bias = 0.0
        if self.likeness is not None:
            for_context, for_question, biases = self.likeness(batch, question_embedded)
            context_features = context_features + for_context
            question_features = question_features + for_question
            word_bias = biases[0]
            state_bias = biases[1]

        # The aligned question embedding: each context word attends to the question words that are like it.
        scale = 3 * context_embedded.size(2) ** -0.5
        similarity = self.similar(context_embedded) @ self.similar(question_embedded).transpose(1, 2) * scale
        aligned = masked_softmax(similarity + word_bias, question.mask[:, None]) @ question_embedded  # (B, T, E)
        aligned = self.from_similar(torch.cat([aligned, aligned * context_embedded], 2))

        # The backbone reads both texts.
        encoded_context = backbone.encode(context_embedded + aligned + context_features, context.mask)
        encoded_question = backbone.encode(question_embedded + question_features, question.mask)
        return encoded_context, encoded_question, state_bias

    def _scores(self, backbone: Encoder, context: Batch, question: Batch, batch: Tensors) -> tuple[Tensor, Tensor]:
        """Log-probabilities of starts and ends, (B, 2, 1 + T), and each context word's fit to each question word."""
        encoded_context, encoded_question, bias = self._encode_pair(backbone, context, question, batch)

        # Context-to-question attention.
        states = self.dropout(encoded_context.states)  # (B, T, W)
        memory = self.alignment.remember(self.dropout(encoded_question.states), question.mask)
        affinity = self.alignment.scores(states, memory).float() + bias  # (B, T, Q)
        attended = masked_softmax(affinity, question.mask[:, None]).to(states.dtype) @ memory.states  # (B, T, W)

        # The modelling layer reads each state with what it attended to, and with the whole question.
        fused = self.fuse(torch.cat([states, attended, states * attended], 2))
        fused = fused + self.from_question(encoded_question.pooled)[:, None]
        states = self.dropout(self.layer(self.dropout(fused.relu()), context.mask))  # (B, T, 2H)

        # Score starts and ends, bilinearly against the question.
        width = self.layer.width
        queries = self.ends(encoded_question.pooled).unflatten(1, (2, width)) * width**-0.5  # (B, 2, 2H)
        scores = (queries @ states.transpose(1, 2) + self.fixed_ends(states).transpose(1, 2)).float()  # (B, 2, T)
        scores = scores.masked_fill(~context.mask[:, None], MASKED)

        # Score "no answer" from the whole context and the likeliest starts.
        at_start = scores[:, :1].softmax(2).to(states.dtype) @ states  # (B, 1, 2H)
        no_answer = self.no_answer(torch.cat([encoded_context.pooled, at_start[:, 0]], 1)).float()  # (B, 2)
        return torch.cat([no_answer[..., None], scores], 2).log_softmax(2), affinity

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        context = Batch.of(batch).with_word_dropout(self.settings.hide_spelling, self.settings.hide_word)
        question = Batch.of(batch, "question_").with_word_dropout(0.1, 0)
        scores, _ = self._scores(backbone, context, question, batch)
        if "answer_probabilities" in batch:  # a teacher's, (B, 2, 1 + T)
            return -(batch["answer_probabilities"] * scores).sum(2).mean()
        return F.nll_loss(scores.flatten(0, 1), batch["answers"].flatten())

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        context = Batch.of(batch).scaled_for_word_dropout(self.settings.hide_spelling)
        question = Batch.of(batch, "question_")
        scores, affinity = self._scores(backbone, context, question, batch)
        # What is drawn is each question word's attention over the context.
        attention = affinity.masked_fill(~batch["mask"][..., None], MASKED).softmax(1)
        return {"scores": scores, "attention": attention}
