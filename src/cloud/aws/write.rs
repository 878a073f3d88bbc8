//! Sets and removes tags on AWS resources. The Classic ELB, ELBv2 and EC2 APIs each have their own
//! calls and their own tag type, so each function has three branches.

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancing::types as classic;
use aws_sdk_elasticloadbalancingv2::types as elbv2;
use lbsteward_core::{
    cloud::{CloudResource, Failure},
    string_map::Diff,
};

use super::{
    client::Aws,
    described::{SECURITY_GROUP, is_elbv2},
};

const ADD: &str = "elasticloadbalancing:AddTags";
const REMOVE: &str = "elasticloadbalancing:RemoveTags";

impl Aws {
    pub(super) async fn set_tags(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<(), Failure> {
        if diff.set.is_empty() {
            return Ok(());
        }
        let tags = diff.set.iter();
        if resource.kind == SECURITY_GROUP {
            let tags = tags.map(|(key, value)| ec2::Tag::builder().key(key).value(value).build());
            let request = self.ec2.create_tags().resources(&resource.id);
            let request = request.set_tags(Some(tags.collect())).send();
            self.caller
                .call("ec2:CreateTags", resource, request)
                .await?;
        } else if is_elbv2(&resource.id) {
            let tags = tags.map(|(key, value)| elbv2::Tag::builder().key(key).value(value).build());
            let request = self.network.add_tags().resource_arns(&resource.id);
            let request = request.set_tags(Some(tags.collect())).send();
            self.caller.call(ADD, resource, request).await?;
        } else {
            let tags =
                tags.flat_map(|(key, value)| classic::Tag::builder().key(key).value(value).build());
            let request = self.classic.add_tags().load_balancer_names(&resource.id);
            let request = request.set_tags(Some(tags.collect())).send();
            self.caller.call(ADD, resource, request).await?;
        }
        Ok(())
    }

    pub(super) async fn remove_tags(
        &self,
        resource: &CloudResource,
        diff: &Diff,
    ) -> Result<(), Failure> {
        // This check is essential: given no tags, EC2's DeleteTags deletes all of the resource's
        // tags.
        if diff.remove.is_empty() {
            return Ok(());
        }
        let keys = diff.remove.iter();
        if resource.kind == SECURITY_GROUP {
            let tags = keys.map(|key| ec2::Tag::builder().key(key).build());
            let request = self.ec2.delete_tags().resources(&resource.id);
            let request = request.set_tags(Some(tags.collect())).send();
            self.caller
                .call("ec2:DeleteTags", resource, request)
                .await?;
        } else if is_elbv2(&resource.id) {
            let request = self.network.remove_tags().resource_arns(&resource.id);
            let request = request.set_tag_keys(Some(keys.cloned().collect())).send();
            self.caller.call(REMOVE, resource, request).await?;
        } else {
            let tags = keys.map(|key| classic::TagKeyOnly::builder().key(key).build());
            let request = self.classic.remove_tags().load_balancer_names(&resource.id);
            let request = request.set_tags(Some(tags.collect())).send();
            self.caller.call(REMOVE, resource, request).await?;
        }
        Ok(())
    }
}
