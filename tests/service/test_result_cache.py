import gc
import weakref

import pytest

from core.stane.simulate import paper_design
from store.results import ResultCache
from tests.service.samples import FIT, QUICK
from tests.stane.plain import analyse


@pytest.mark.parametrize("spec", [FIT, QUICK])
def test_a_result_that_leaves_the_cache_is_freed_at_once(spec, request):
    cache, made = ResultCache(1), analyse(paper_design(20)[0], **spec)
    cache["first"] = type(made)(made.summary, made.nodes, made.arrays)
    gc.disable()
    request.addfinalizer(gc.enable)
    assert all(len(table.whole()) == table.n_rows for table in cache["first"].tables.values())
    first = weakref.ref(cache["first"])
    cache["second"] = made
    assert first() is None
