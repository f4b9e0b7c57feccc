python: ["3.12"]
cxx_compiler: [gxx]
