// `convert CHECKPOINT OUT` lists a checkpoint's weights, and exports them in fp32 with no "module." in front.

#include "core/export/export.h"
#include "core/formats/open.h"
#include "core/kernels/aten.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <iostream>

int main(int argc, char** argv)
{
    using namespace ckptscope;
    if (argc != 3) {
        std::cerr << "usage: convert CHECKPOINT OUT\n";
        return 2;
    }
    try {
        kernels::setAtenModulePath(ATEN_MODULE); // for sparse and quantized tensors
        const CheckpointPtr checkpoint = openCheckpoint(argv[1]);
        for (const auto& [key, tensor] : checkpoint->weights()) {
            std::cout << printable(key) << ' ' << shapeText(tensor->shape()) << '\n';
        }
        const Plan plan = makePlan(checkpoint, nullptr, {Rule{MapRule{.from = "^module", .to = ""}}});
        runExport(prepareExport(plan, {.output = argv[2]}));
    } catch (const std::exception& error) {
        std::cerr << printable(error.what()) << '\n';
        return 2;
    }
}
