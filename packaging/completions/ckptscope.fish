complete -c ckptscope -a '(set -l word (commandline -ct); command ckptscope --complete (commandline -opc)[2..] "$word" 2>/dev/null)'
