# Ends the processes and removes the folder of one session, however the harness ends.
# $1 is the folder. Standard input is a pipe from the harness, so its end is the harness's end.
trap '' HUP INT TERM PIPE

# A process that has left its group still carries the mark in its environment.
sweep() {
  [ -r /proc/self/environ ] || return 0
  for _ in 1 2 3; do
    marked=$(grep -lsF "TRYTRACE_SCRATCH=$1/" /proc/[0-9]*/environ)
    [ -n "$marked" ] || return 0
    for file in $marked; do
      pid=${file#/proc/}
      kill -KILL "${pid%/environ}"
    done
  done
}

groups=' '
while read -r order subject; do
  case $order in
    started) groups="$groups$subject " ;;
    ended) case $groups in *" $subject "*) groups="${groups%%" $subject "*} ${groups#*" $subject "}" ;; esac ;;
    sweep) sweep "$1/$subject" ;;
  esac
done

for group in $groups; do
  kill -KILL "-$group"
done
sweep "$1"
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
