//! The least role that each route needs, and what the audit log calls it.

use super::Role::{self, Admin, Operator, Viewer};

pub(crate) struct Rule {
    pub role: Role,
    /// None if it is not audited, as is right for what changes nothing and shows no message.
    pub action: Option<&'static str>,
}

/// None if nobody may use the route.
pub(crate) fn rule_for(method: &str, path: &str) -> Option<Rule> {
    let method = if method == "HEAD" { "GET" } else { method };
    let (role, action) = match (method, path) {
        ("GET", "/api/v1/openapi.json" | "/api/v1/pools" | "/api/v1/locks") => (Viewer, None),
        ("GET", "/api/v1/jobs" | "/api/v1/jobs/{id}" | "/api/v1/jobs/{id}/changes") => (Viewer, None),
        ("GET", "/api/v1/instances" | "/api/v1/instances/{id}") => (Viewer, None),
        ("GET", "/console/jobs" | "/console/jobs/{id}" | "/console/pools" | "/console/locks") => {
            (Viewer, None)
        }
        ("GET", "/console/instances" | "/console/instances/{id}" | "/console/jobs/{id}/timeline") => {
            (Viewer, None)
        }

        // The console asks for its page every second.
        ("GET", "/console/jobs/{id}/dead-letters") => (Operator, None),
        ("GET", "/api/v1/jobs/{id}/dead-letters") => (Operator, Some("read dead letters")),
        ("GET", "/api/v1/jobs/{id}/tap") => (Operator, Some("tap")),
        ("POST", "/api/v1/jobs/{id}/cancel") => (Operator, Some("cancel")),
        ("POST", "/api/v1/jobs/{id}/restart") => (Operator, Some("restart")),
        ("POST", "/api/v1/jobs/{id}/replay") => (Operator, Some("replay")),
        ("POST", "/api/v1/instances/{id}/resume") => (Operator, Some("resume")),
        ("POST", "/api/v1/instances/{id}/terminate") => (Operator, Some("terminate")),
        ("POST", "/api/v1/events") => (Operator, Some("signal")),

        ("GET", "/console/submit" | "/api/v1/tokens" | "/api/v1/audit") => (Admin, None),
        ("POST", "/api/v1/jobs") => (Admin, Some("submit")),
        ("POST", "/api/v1/jobs/{id}/remove") => (Admin, Some("remove")),
        ("POST", "/api/v1/apply") => (Admin, Some("apply")),
        ("POST", "/api/v1/tokens") => (Admin, Some("create token")),
        ("POST", "/api/v1/tokens/{id}/revoke") => (Admin, Some("revoke token")),
        _ => return None,
    };
    Some(Rule { role, action })
}
