<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="warpcheck" tests="3" failures="2" errors="0" skipped="0" time="6.837">
  <testsuite name="cmd:sh tool.sh {in} {out}" tests="3" failures="2" errors="0" skipped="0">
    <testcase classname="cmd:sh tool.sh {in} {out}" name="random programs"></testcase>
    <testcase classname="cmd:sh tool.sh {in} {out}" name="wrong-result-ac583e"><failure message="sh: wrong result with OpISub">data at byte 0: expected 0, got 2

Reproducer: findings/wrong-result-ac583e</failure></testcase>
    <testcase classname="cmd:sh tool.sh {in} {out}" name="crash-8a437c"><failure message="sh: crash: Assertion count failed">exit status 1
Assertion count failed
Reproducer: findings/crash-8a437c</failure></testcase>
  </testsuite>
</testsuites>
