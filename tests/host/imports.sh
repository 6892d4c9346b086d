#!/bin/sh
# Checks that the library has no means to use the network, handle signals, read the locale, print through
# C's streams, or end or start a process. Usage: imports.sh LIBRARY
set -eu
imports=$(nm --dynamic --undefined-only "$1" | awk '{ sub(/@.*/, "", $2); print $2 }')
printf '%s\n' "$imports" | grep -qx malloc

network='socket.*|connect|bind|send(to|msg)?|getaddrinfo|gethostby.*'
signals='.*signal|sigaction|setitimer|alarm'
locale='.*locale.*|nl_langinfo.*|__ctype_.*|.*strto(d|f|ld).*|atof|strcoll|mb.*towc.*|(to|is)w?(upper|lower|alpha|space)'
streams='std(out|err)|.*printf.*|.*scanf.*|f?puts|perror'
processes='exit|_exit|v?fork|exec[lv].*|posix_spawn.*|system|popen|(set|put|unset)env|chdir'
if printf '%s\n' "$imports" | grep -Ex "$network|$signals|$locale|$streams|$processes" >&2; then
    echo "the library imports those" >&2
    exit 1
fi
