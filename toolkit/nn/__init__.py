"""Plain torch modules.

Shapes, here and throughout: B rows in a batch, T positions of the input, U positions of the output, K outputs (beams
or captions) for one input, D directions, H width of one direction, W width of the backbone's states, E width of the
embedded input, V width of the pretrained vectors, L tags. A mask is true at real positions, and padding comes last.
"""

from toolkit.nn.attention import Pooling, SelfAttention
from toolkit.nn.crf import CRF
from toolkit.nn.embedding import Batch
from toolkit.nn.encoder import Encoded, Encoder
from toolkit.nn.head import Head
from toolkit.nn.recurrent import Cell, Recurrent

__all__ = ["CRF", "Batch", "Cell", "Encoded", "Encoder", "Head", "Pooling", "Recurrent", "SelfAttention"]
