//! The clients of one gateway. They all act for one principal.

use std::sync::{Arc, Mutex, Weak};

use super::client::Client;
use crate::lock;
use crate::protocol::List;

#[derive(Default)]
pub(super) struct Audience(Mutex<Vec<Weak<Client>>>);

impl Audience {
    pub fn join(&self, client: Client) -> Arc<Client> {
        let client = Arc::new(client);
        let mut members = lock(&self.0);
        if members.len() == members.capacity() {
            members.retain(|member| member.strong_count() > 0);
            let living = members.len();
            members.reserve(living);
        }
        members.push(Arc::downgrade(&client));
        client
    }

    /// The connected clients, the oldest first.
    pub fn clients(&self) -> Vec<Arc<Client>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }

    /// The legacy clients, which can be sent messages outside any request.
    pub fn legacy(&self) -> impl Iterator<Item = Arc<Client>> {
        let clients = self.clients().into_iter();
        clients.filter(|client| client.legacy_capabilities().is_some())
    }

    pub fn list_changed(&self, list: List) {
        for client in self.clients() {
            client.list_changed(list);
        }
    }
}
