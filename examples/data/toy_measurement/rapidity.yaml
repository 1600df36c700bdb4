# Invented numbers for examples and tests: no experiment measured them.
independent_variables:
- header: {name: Higgs rapidity}
  values:
  - {low: -4, high: -2.5}
  - {low: -2.5, high: -1.5}
  - {low: -1.5, high: -0.5}
  - {low: -0.5, high: 0.5}
  - {low: 0.5, high: 1.5}
  - {low: 1.5, high: 2.5}
  - {low: 2.5, high: 4}
dependent_variables:
- header: {name: '$d\sigma/dy$', units: pb}
  values:
  - value: 1.238
    errors:
    - {label: stat, symerror: 0.117}
    - {label: efficiency, asymerror: {plus: 0.057, minus: -0.046}}
    - {label: lumi, symerror: 1.7%}
  - value: 5.601
    errors:
    - {label: stat, symerror: 0.297}
    - {label: efficiency, asymerror: {plus: 0.186, minus: -0.152}}
    - {label: lumi, symerror: 1.7%}
  - value: 9.775
    errors:
    - {label: stat, symerror: 0.377}
    - {label: efficiency, asymerror: {plus: 0.226, minus: -0.185}}
    - {label: lumi, symerror: 1.7%}
  - value: 10.658
    errors:
    - {label: stat, symerror: 0.403}
    - {label: efficiency, asymerror: {plus: 0.171, minus: -0.140}}
    - {label: lumi, symerror: 1.7%}
  - value: 8.676
    errors:
    - {label: stat, symerror: 0.381}
    - {label: efficiency, asymerror: {plus: 0.229, minus: -0.188}}
    - {label: lumi, symerror: 1.7%}
  - value: 5.677
    errors:
    - {label: stat, symerror: 0.297}
    - {label: efficiency, asymerror: {plus: 0.187, minus: -0.153}}
    - {label: lumi, symerror: 1.7%}
  - value: 1.234
    errors:
    - {label: stat, symerror: 0.116}
    - {label: efficiency, asymerror: {plus: 0.056, minus: -0.046}}
    - {label: lumi, symerror: 1.7%}
