# `tfhpc ondemand DIR --site SITE` fills in the values between double braces.
cluster: {{ site.ondemand_cluster | json }}
form: [hours, cores, gpu, account, reservation, folder, environment]
attributes:
  hours:
    widget: number_field
    label: Hours
    value: {{ hours }}
    min: 1
    max: {{ most_hours }}
    step: 1
    required: true
  cores:
    widget: number_field
    label: Cores
    value: {{ cores }}
    min: {{ fewest_cores }}
    max: {{ most_cores }}
    step: 1
    required: true
  gpu:
    widget: select
    label: GPU
    help: The notebooks need none. Leave the GPUs free for the jobs that you submit.
    cacheable: false
    options:
      - [No GPU, "0"]
      - [One GPU, "1"]
  account:
    widget: text_field
    label: Account
    help: Leave this empty to use your default account.
    value: {{ site.account | json }}
  reservation:
    widget: text_field
    label: Reservation
    help: Empty this before the class's reservation begins, and after it ends.
    value: {{ site.reservation | json }}
    cacheable: false
  folder:
    widget: text_field
    label: Your copy of the workbook
    help: A folder in your home, or a full path.
    value: workbook
    required: true
  environment: {{ environment | json }}
