"""The one place where a head is chosen."""

from typing import Any

from tgg.core.data.dataset import Encoding
from tgg.heads.head import Head
from tgg.heads.one.head import OneLabelHead
from tgg.heads.several.head import SeveralLabelsHead


def head_for(encoding: Encoding) -> Head[Any]:
    return SeveralLabelsHead() if encoding.several else OneLabelHead()
