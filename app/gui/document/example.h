#pragma once

#include "app/gui/document/document.h"

namespace ckptscope::gui {

/// Opens the built-in checkpoint and model, which resources/example/make_example.py writes.
void openExample(Document& document);

struct ExampleRules {
    QString title;
    Rules rules;
};

/// The files of resources/rules that are of use beyond their own job, by title.
std::vector<ExampleRules> exampleRules();

} // namespace ckptscope::gui
