# The program knows its commands, flags and choices. Where it offers none, files are completed.
_ckptscope() {
    mapfile -t COMPREPLY < <(command ckptscope --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _ckptscope ckptscope
