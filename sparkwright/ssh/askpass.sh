#!/bin/sh
# ssh runs this for each question, and the controller answers it. See questions.py.
if [ "$SSH_ASKPASS_PROMPT" = none ]; then # only a notice, such as to touch a security key
    printf '%s\n' "$1" >&2
    exit 0
fi
printf '%s\0' "$SSH_ASKPASS_PROMPT $1" >"$SPARKWRIGHT_ASKPASS/questions"
IFS= read -r answer <"$SPARKWRIGHT_ASKPASS/answers"
[ -n "$answer" ] && printf '%s\n' "$answer"
