#pragma once

#include "core/io/platform/process.h"
#include "core/io/platform/system.h"
#include "core/model/python_model.h"
#include "core/tensor/checkpoint.h"
#include "core/text/json.h"
#include "core/verify/verification.h"

namespace ckptscope::verify {

/// A model that has been built in a Python process of its own, which ends with this. Methods throw a PythonFailure.
class LiveModel {
public:
    LiveModel(const PythonModel& model, const VerifyRequest& request, const TemporaryFolder& scratch);

    /// Its keys, shapes, ties and heads.
    const CheckpointPtr& spec() const { return m_spec; }
    /// The relative rounding of its narrowest floating type.
    double epsilon() const { return m_built["epsilon"]; }
    /// By module: its class and settings.
    const Json& traits() const { return m_built["traits"]; }

    /// Replaces these tensors, and leaves the others.
    void load(const std::vector<NamedTensor>& tensors);
    /// A step of run_model.py.
    Json ask(const Json& step, std::string_view action = "run the model");

private:
    std::string m_target;
    std::filesystem::path m_weights;
    const VerifyRequest& m_request;
    std::optional<Conversation> m_python;
    Json m_built;
    CheckpointPtr m_spec;
};

} // namespace ckptscope::verify
