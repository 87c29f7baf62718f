//! Serves the dashboard for as long as a flow runs, if `--ui` asks for it.

use std::net::SocketAddr;

use rhea_core::Result;

use super::{FlowHandle, Setup};
use crate::Args;

/// Its address is bound before the flow starts, so that a wrong one runs nothing.
#[derive(Default)]
pub(super) struct Dashboard {
    #[cfg(feature = "ui")]
    site: Option<(crate::ui::Listener, crate::ui::Plans)>,
}

#[cfg(feature = "ui")]
impl Dashboard {
    /// Fails as `prepare` would, unless for a port that is taken.
    pub fn check(args: &Args) -> Result<()> {
        let Some(address) = &args.ui else { return Ok(()) };
        crate::ui::Listener::check(address, args.ui_token_file.as_deref())
    }

    pub async fn prepare(args: &Args, setup: &Setup) -> Result<Self> {
        let Some(address) = &args.ui else { return Ok(Self::default()) };
        let listener = crate::ui::Listener::bind(address, args.ui_token_file.as_deref()).await?;
        Ok(Self { site: Some((listener, crate::ui::Plans::of(setup)?)) })
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.site.as_ref().map(|(listener, _)| listener.address())
    }

    pub async fn serve_during<T>(self, flow: FlowHandle, run: impl Future<Output = T>) -> T {
        let Some((listener, plans)) = self.site else { return run.await };
        tokio::select! {
            outcome = run => outcome,
            never = listener.serve(flow, plans) => match never {},
        }
    }
}

#[cfg(not(feature = "ui"))]
impl Dashboard {
    pub async fn prepare(args: &Args, _: &Setup) -> Result<Self> {
        Self::check(args).map(|()| Self::default())
    }

    pub fn check(args: &Args) -> Result<()> {
        match args.ui {
            None => Ok(()),
            Some(_) => Err(rhea_core::Error::new("this program was built without the dashboard")
                .help("enable Rhea's feature `ui` in Cargo.toml, or leave out --ui")),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        None
    }

    pub async fn serve_during<T>(self, _: FlowHandle, run: impl Future<Output = T>) -> T {
        run.await
    }
}
