//! Stands in for the kinds of call that this build leaves out.

use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_workflow::Call;
use flyball_workflow_host::{CallClient, CallFuture};

#[derive(Clone, Copy)]
struct MissingFeature {
    feature: &'static str,
    ability: &'static str,
}

impl MissingFeature {
    fn error(self) -> MessageError {
        let Self { feature, ability } = self;
        let reason =
            format_args!("this build of Flyball cannot {ability}; build it with `--features {feature}`");
        MessageError::new("configuration", 400, reason)
    }
}

impl CallClient for MissingFeature {
    fn max_in_flight(&self) -> usize {
        1
    }

    fn call<'a>(&'a self, _call: &'a Call) -> CallFuture<'a, Value> {
        Box::pin(std::future::ready(Err(self.error())))
    }
}

#[cfg(not(feature = "http"))]
pub(super) mod http {
    use flyball_component::Secrets;

    use super::{CallClient, MissingFeature};

    pub fn client(_max_response_bytes: usize, _secrets: Secrets) -> Box<dyn CallClient> {
        Box::new(MissingFeature { feature: "http", ability: "send HTTP requests" })
    }
}

#[cfg(not(feature = "exec"))]
pub(super) mod program {
    use flyball_component::{Network, Secrets};
    use flyball_workflow::Program;
    use flyball_workflow_host::ProgramExit;

    use super::{CallClient, MessageError, MissingFeature};

    const MISSING: MissingFeature = MissingFeature { feature: "exec", ability: "run programs" };

    pub fn client(_max_output_bytes: usize, _secrets: Secrets, _network: &Network) -> Box<dyn CallClient> {
        Box::new(MISSING)
    }

    pub async fn detach(_program: &Program, _call_id: &str) -> Result<ProgramExit, MessageError> {
        Err(MISSING.error())
    }

    pub fn max_in_flight() -> usize {
        1
    }
}
