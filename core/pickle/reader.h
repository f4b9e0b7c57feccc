#pragma once

#include "core/pickle/input.h"
#include "core/pickle/object.h"

namespace ckptscope::pickle {

/// Decodes one pickle of any protocol and leaves `input` just after it. Nothing is imported or called.
///
/// Python's own containers come out as the plain kinds, however the protocol spells them: an OrderedDict is a
/// Dict, `set([...])` a Set. A string or bytes of more than 16 MiB is skipped, and only its length is kept, in
/// `integer`.
Graph read(Input& input);
Graph read(const ByteSource& source);

} // namespace ckptscope::pickle
