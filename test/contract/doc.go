// Package contract checks what the product assumes of Keystone and Nova. The
// one suite always runs against the stand-in, so that it cannot drift, and also
// against a real cloud when both of these are set:
//
//	CONTRACT_CLOUD   an entry of clouds.yaml (OS_CLIENT_CONFIG_FILE names the file)
//	CONTRACT_SERVER  the id of a scratch server: active, unlocked, with no metadata
//
// No OS_* variable selects a cloud. The suite locks and unlocks that server,
// writes only keys that begin with "contract-", and leaves it as it was. Each of
// these adds checks that a member with one server cannot make:
//
//	CONTRACT_OTHER_CLOUD     the entry of a member of another project
//	CONTRACT_ADMIN_CLOUD     the entry of an administrator
//	CONTRACT_DELETED_SERVER  the id of a deleted server of the project
//	CONTRACT_TRUST_CONF      a cloud.conf with a trust
//	CONTRACT_APPCRED_CONF    a cloud.conf with an application credential
//	CONTRACT_SET_STATE       a shell command that is given a server id and a vm_state
//	CONTRACT_SET_USER        one that is given --disable or --enable for the member, who
//	                         created the trust; Keystone deletes their application credentials
//
// If Nova has unified limits, set CONTRACT_UNIFIED_LIMIT to that of server_metadata_items.
//
// One login in each form is made with a wrong password, which may count towards
// locking the account. Run with -count=1, since Go caches results, and with -v
// to see which checks were left out.
package contract
