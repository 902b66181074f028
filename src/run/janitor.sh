# shellcheck shell=sh
# Ends the processes and removes the folder of one session, however the harness ends.
# $1 is the folder. Standard input is a pipe from the harness, so its end is the harness's end.
trap '' HUP INT TERM PIPE

# Lists the processes that carry the mark of, or work in, a path that starts with $1 and one of the
# other arguments. A process that has left its group seldom sheds both.
strays() {
  folder=$1 marks='' places=''
  shift
  for start; do
    marks="$marks${marks:+$newline}TRYTRACE_SCRATCH=$folder$start"
    places="$places${places:+$newline}/cwd -> $folder$start"
  done
  grep -lsF "$marks" /proc/[0-9]*/environ
  # shellcheck disable=SC2010 # One ls reads every link; readlink would start a process for each.
  ls -ld /proc/[0-9]*/cwd | grep -F "$places" | while read -r line; do
    line=${line%%/cwd -> *}
    read -r status <"/proc/${line##*/}/stat" || continue
    # One with a terminal is somebody's shell, come to look at a run.
    # shellcheck disable=SC2086 # The fields are meant to be split.
    set -- ${status##*) }
    [ "$5" != 0 ] || echo "/proc/${line##*/}/cwd"
  done
}

sweep() {
  [ -r /proc/self/environ ] || return 0
  for _ in 1 2 3; do
    found=$(strays "$@")
    [ -n "$found" ] || return 0
    for file in $found; do
      pid=${file#/proc/}
      kill -KILL "${pid%/*}"
    done
  done
}

newline='
'
groups=' '
while read -r order subject; do
  case $order in
    started) groups="$groups$subject " ;;
    ended) case $groups in *" $subject "*) groups="${groups%%" $subject "*} ${groups#*" $subject "}" ;; esac ;;
    sweep) sweep "$1/" "$subject/" ;;
    # Only the folders of runs have numbers for names, so warm interpreters are spared.
    sweep-runs) sweep "$1/" 0 1 2 3 4 5 6 7 8 9; echo ;;
  esac
done

for group in $groups; do
  kill -KILL "-$group"
done
sweep "$1/" ''
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
