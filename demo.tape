# The picture at the top of the README, on the lab's real cluster. With rolltop on the PATH:
#   eval "$(tests/lab/cluster up)" && vhs demo.tape
Output assets/demo.gif
Require rolltop
Require helm

Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 14
Set LetterSpacing 0
Set Width 1340
Set Height 640
Set Padding 16
Set Theme "Catppuccin Mocha"
Set Framerate 10
Set CursorBlink false
Set WaitTimeout 180s

# A namespace in which one upgrade has just broken two workloads.
Hide
Type "export KUBECONFIG=${ROLLTOP_TEST_KUBECONFIG:?} && kubectl create namespace shop && kubectl -n shop create deployment mail --image lab.invalid/app:v1 &&"
Type " helm install shop tests/charts/shop -n shop --wait && sleep 30 &&"
Type " helm upgrade shop tests/charts/shop -n shop --set dbHost=db-new && sleep 15 && clear && echo staged"
Enter
Wait+Screen /(?m)^staged/
Type "clear"
Enter
Show

# The first screen says what broke, and what changed.
Type "rolltop -n shop"
Sleep 500ms
Enter
Wait+Screen /cannot resolve db-new/
Sleep 4s

# The release, and then one of its workloads.
Enter
Wait+Screen /Members/
Sleep 5s
Enter
Wait+Screen /Budgets/
Sleep 4s

# Its config changed too, so u offers the release's way back.
Type "u"
Wait+Screen /Enter: undo/
Sleep 5s
Enter
Wait+Screen /COMPLETE/
Sleep 6s
