---
prepare_bind_admins: false
